/* An instance's `.events`: a stream that allows seeking back within the latest read, because bash's
 * `read` and `head` read ahead in a regular file and then seek back. */
#pragma once

#include "fs/core/file_type.h"

extern const struct file_type events_file_type;
