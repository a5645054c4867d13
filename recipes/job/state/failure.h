/* What happens to local instances and waiting calls when a job is removed or becomes unusable. */
#pragma once

#include "recipes/job/state/state.h"

/* The job with the cached id is gone. Ends its instances and waits with EIDRM, and clears the
 * cache. A join that is still validating goes on, since it may find a new job of the same name. */
void job_handle_removal(struct job *job);
/* The job is corrupt, unsupported or forbidden. Its grants are lost, and its joins and waits fail.
 * Instances that have joined remain, since the error may be repaired. */
void job_set_error(struct job *job, struct error error);
/* Fails the waits for `ready` and `done`, and the pending marks. */
void job_fail_waiting_calls(struct job *job, struct error error);
