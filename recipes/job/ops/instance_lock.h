/* The `.lock` file of a local instance, whose membership is `handle_id`. The lock ties the instance
 * to a process: when it is released, the instance leaves. */
#pragma once

#include "recipes/runtime/call.h"

struct job;

/* Waits, or gives EAGAIN, while the instance is locked. It also waits, even with CALL_NONBLOCKING,
 * until the instance is registered under a valid lease. Gives ESTALE if the instance has left. */
call_fn job_lock_instance;
/* Local. Drains the instance, and ends it when its last claim is released. */
call_fn job_unlock_instance;

/* For each scheduler pass. */
void instance_locks_retry_waiters(struct job *job);
