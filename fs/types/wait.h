/* Waiting files, which block until the spec's `read` completes. The open blocks, because bash's
 * `$(<file)` ignores the error of a read. After a signal the open succeeds and the read blocks
 * instead, because few programs retry an open after EINTR; see interruption.h for the
 * exceptions. */
#pragma once

#include "fs/core/file_type.h"

extern const struct file_type wait_file_type;
