#include "recipes/job/state/instances.h"

#include <errno.h>
#include <stdlib.h>
#include <utlist.h>

#include "recipes/job/state/cache.h"
#include "recipes/job/state/events.h"
#include "recipes/job/state/shards.h"
#include "recipes/job/state/uploads.h"

const struct error instance_left_error = {ENODATA, "the instance has left; join again with mkdir"};
const struct error stale_instance_error = {ESTALE, "the instance has left; join again with mkdir"};

void instance_complete_join(struct instance *instance, struct error result)
{
    struct job *job = instance->job;
    if (instance->join_call)
        call_complete_with(instance->join_call, result);
    instance->join_call = nullptr;
    if (!instance->start)
        return;
    /* A multi in flight may create the assignment, and an ended call does not apply its reply. */
    if (job->local.assignment && !job->local.assignment->exists)
        cache_entry_invalidate(&job->local.assignment->state);
    upload_free(job, instance->start->upload);
    free(instance->start);
    instance->start = nullptr;
}

static void fail_lock_waiters(const struct instance *instance)
{
    struct call *call, *next;
    DL_FOREACH_SAFE (instance->job->lock_waiters, call, next)
        if (call->handle_id == instance->membership)
            call_complete_with(call, stale_instance_error);
}

void instance_end(struct instance *instance, struct error reason)
{
    assert(reason.code);
    struct job *job = instance->job;
    struct job_local *local = &job->local;
    shards_set_owned(instance, &(struct slot_set){});
    assert(!instance->unclaimed_count && !instance->revoking_count);
    for (struct claim *claim = local->claims; claim && instance->claim_count;
         claim = claim->hh.next)
        if (claim->instance == instance)
            claim->instance = nullptr;
    end_event_streams(instance, reason);
    fail_lock_waiters(instance);
    instance_complete_join(instance, reason);
    HASH_DEL(local->instances, instance);
    slot_set_free(&instance->owned_slots);
    buffer_free(&instance->token_line);
    free(instance);
    if (!local->instances) {
        lease_unsubscribe(job->object.runtime->lease, &local->lease_listener);
        local->has_lease = false;
    }
    job_mark_assignment_dirty(job);
}

void instance_drain_and_leave(struct instance *instance)
{
    if (!instance->claim_count) {
        instance_end(instance, instance_left_error);
        return;
    }
    instance->is_leaving = true;
    shards_revoke_all(instance);
    fail_lock_waiters(instance);
    job_mark_assignment_dirty(instance->job);
}
