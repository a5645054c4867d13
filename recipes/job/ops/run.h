/* A job's `run` file. */
#pragma once

#include "recipes/runtime/call.h"

call_fn job_read_run;
/* `input` is a value as in run_update.h. An N below the current run gives ERANGE, and `reset N`
 * gives EBUSY while an item is claimed. `next` sets `round_or_run` to the run that it has started.
 *
 * `handle_id` is the length of the value that the same file handle wrote last, or 0, and is
 * updated. So appending blank lines to a value does not repeat `next` or `reset N`. */
call_fn job_write_run;
