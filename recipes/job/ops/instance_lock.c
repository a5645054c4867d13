#include "recipes/job/ops/instance_lock.h"

#include <errno.h>

#include "recipes/job/ops/claims.h"
#include "recipes/job/state/instances.h"

/* A lease can become invalid and be extended with no notification between, so waiters poll it. */
constexpr int64_t LEASE_POLL_INTERVAL_MS = 100;

/* If not, another mount may have taken the instance's name. */
static bool is_registered_with_lease(const struct instance *instance)
{
    const struct job *job = instance->job;
    return instance->join_state == JOIN_REGISTERED &&
           job->local.session == job->object.runtime->session && job_is_lease_valid(job);
}

static void schedule_lease_poll(struct job *job)
{
    object_schedule_at(&job->object, job_get_time_ms(job) + LEASE_POLL_INTERVAL_MS);
}

void job_lock_instance(struct call *call)
{
    struct job *job = job_from_call(call);
    struct instance *instance = instance_find_by_membership(job, call->handle_id);
    if (!call->handle_id) {
        call_fail(call, EPERM, "only its own mount can lock an instance; lock it there");
    } else if (!instance || instance->is_leaving) {
        call_complete_with(call, stale_instance_error);
    } else if (!is_registered_with_lease(instance)) {
        if (!(call->flags & CALL_NONBLOCKING))
            call->flags |= CALL_NO_TIMEOUT;
        call_enqueue(call, &job->lock_waiters);
        schedule_lease_poll(job);
    } else if (!instance->is_locked || call->owned_lock_id == call->handle_id) {
        instance->is_locked = true;
        call_succeed(call);
    } else {
        call_wait_for_lock(call, &job->lock_waiters);
    }
}

void job_unlock_instance(struct call *call)
{
    struct job *job = job_from_call(call);
    struct instance *instance = instance_find_by_membership(job, call->handle_id);
    if (instance && instance->is_locked)
        instance_drain_and_leave(instance);
    claims_retry_waiters(job);
    call_succeed(call);
}

void instance_locks_retry_waiters(struct job *job)
{
    struct call *waiters = nullptr;
    while (job->lock_waiters)
        call_enqueue(job->lock_waiters, &waiters);
    for (struct call *call; (call = waiters);) {
        call_dequeue(call);
        job_lock_instance(call);
    }
    if (job->lock_waiters && !job_is_lease_valid(job))
        schedule_lease_poll(job);
}
