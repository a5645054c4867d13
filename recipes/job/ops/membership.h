/* Joining and leaving a job, as the instance `instance_name`. A join only validates the instance;
 * assignment_writer.h stores it, and state/local_assignment.h then completes the call. */
#pragma once

#include "recipes/runtime/call.h"

struct instance;

/* Sets `handle_id` to the membership. Gives EEXIST if the name is in use, and ENOSPC at
 * JOB_MAX_INSTANCES. If the call fails or is cancelled, the instance never counts. */
call_fn job_join;
/* Begin it with CALL_UNORDERED. It takes effect at once, and completes when ZooKeeper has stored it
 * or is unreachable. Gives EBUSY if the instance has a claim, and EPERM for another mount's. */
call_fn job_leave;

/* The steps of a join, which job_start() shares. */

/* Creates an instance in JOIN_VALIDATING whose `join_call` is `call`, and sets the call's
 * `handle_id` and `on_cancel`. Returns nullptr if it has failed the call instead. */
struct instance *join_begin(struct call *call, const char *name);
/* The instance of an open join. */
struct instance *join_get_instance(const struct call *call);
/* Ends the instance, and leaves the call open. */
call_fn join_cancel;
/* For the continuation. Each returns true if it has failed the call and ended its instance, or has
 * scheduled a retry; the caller must then return. The first checks that the job exists and has no
 * error. The second, which requires REFRESH_ASSIGNMENTS, checks the name and the limit. */
[[nodiscard]] bool join_fail_if_job_unavailable(struct call *call);
[[nodiscard]] bool join_fail_if_not_admissible(struct call *call);
