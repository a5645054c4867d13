/* Describes which members a barrier is waiting for. */
#pragma once

#include "recipes/base/buffer.h"

/* Formats a barrier's `status` as in "2 of 3 have joined (a, b); missing: c". The caller frees the
 * result. */
char *format_wait_progress(const struct byte_buffer *status);

/* If standard error is a terminal, shows that text from PROGRESS_DELAY_MS after the start until the
 * stop, and keeps it current. */
void wait_progress_start(const char *barrier_path);
void wait_progress_stop(void);
