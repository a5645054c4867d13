#include "recipes/job/state/failure.h"

#include <errno.h>

#include "recipes/job/state/cache.h"
#include "recipes/job/state/instances.h"
#include "recipes/job/state/local_assignment.h"
#include "recipes/job/state/shards.h"

void job_fail_waiting_calls(struct job *job, struct error error)
{
    calls_fail(&job->ready_waiters, error);
    calls_fail(&job->done_waiters, error);
    calls_fail(&job->pending_marks, error);
}

static void end_instances(struct job *job, struct error error, bool keeps_joined)
{
    struct instance *instance, *next;
    HASH_ITER (hh, job->local.instances, instance, next)
        if (instance->join_state != JOIN_VALIDATING && (instance->join_call || !keeps_joined))
            instance_end(instance, error);
}

void job_handle_removal(struct job *job)
{
    static const struct error removed_error = {EIDRM,
                                               "the job was removed; make it again with mkdir"};
    local_assignment_reset(job);
    end_instances(job, removed_error, false);
    job_fail_waiting_calls(job, removed_error);
    job_cache_clear(job);
}

void job_set_error(struct job *job, struct error error)
{
    assert(error.code);
    job->object.exists = true;
    /* rmdir deletes a corrupt job, and must not delete an unsupported one. */
    if (job->object.error.code != EPROTONOSUPPORT)
        job->object.error = error;
    job->gc.needs_assignment_gc |= job->local.assignment && error.code != EBADMSG;
    shards_lose_all(job);
    end_instances(job, error, true);
    job_fail_waiting_calls(job, error);
}
