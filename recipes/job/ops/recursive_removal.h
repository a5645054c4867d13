/* The removals that are part of `rm -r` of a whole job. Each does what the operation without the
 * suffix does, but gives EBUSY and changes nothing if the job itself could not be removed
 * afterwards.
 */
#pragma once

#include "recipes/runtime/call.h"

/* EBUSY while the job has instances. */
call_fn job_remove_checkpoint_recursively, job_unmark_failed_recursively;
/* EBUSY while the job has a pending item, a claim or an instance on another mount. */
call_fn job_leave_recursively;
