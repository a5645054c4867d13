/* A job's `.start`: writes accumulate a start request, and the first read submits it and returns
 * the response. A read that failed can be repeated. Closing the file removes the instance unless
 * its `.lock` is locked by then, so a caller that is killed at any point leaves nothing behind. */
#pragma once

#include "fs/core/file_type.h"

extern const struct file_type start_file_type;
