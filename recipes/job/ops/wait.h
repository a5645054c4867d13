/* A job's `ready` and `done`. Begin each with CALL_NO_TIMEOUT. It sets `round_or_run` to the
 * current run, and gives EIDRM if the job is removed while it waits. */
#pragma once

#include "recipes/runtime/call.h"

struct job;

/* Waits until the job is settled, and outputs a line ITEM<TAB>INSTANCE for each pending item. */
call_fn job_wait_ready;
/* Waits until every item has a mark for that run or a later one, and outputs the run. Gives
 * EREMOTEIO if a mark is a failure, and ESTALE if the job is reset to an earlier run. */
call_fn job_wait_done;

/* For the scheduler pass: the flags that the waits keep current, and completing those that are
 * over.
 */
unsigned waits_get_refresh_flags(const struct job *job);
void waits_complete_calls(struct job *job);
