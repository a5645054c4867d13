/* The `errors` file. An open file starts with the lines that the error log had at the open, and
 * grows with every later line, so that `tail -f` can follow it. */
#pragma once

#include "fs/core/file_type.h"

extern const struct file_type errors_file_type;
