#include "recipes/job/ops/claims.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "recipes/job/state/events.h"
#include "recipes/job/state/instances.h"
#include "recipes/job/state/shards.h"
#include "recipes/job/sync/mark_writer.h"

struct shard *find_granted_shard(const struct call *call)
{
    const struct job *job = job_from_call(call);
    const struct instance *instance = instance_find_joined(job, call->instance_name);
    if (!instance || !job->local.shards)
        return nullptr;
    uint32_t slot = item_list_find_file(job->cache.list, call->entry_name);
    if (slot == NO_SLOT)
        return nullptr;
    struct shard *shard = &job->local.shards[slot];
    bool is_live = shard->instance == instance && shard->is_granted &&
                   shard->token == call->handle_id && job_is_lease_valid(job);
    return is_live ? shard : nullptr;
}

static void record_claim_change(struct instance *instance)
{
    instance_record_worker_activity(instance);
    job_schedule_report(instance->job, CLAIM_REPORT_DELAY_MS);
}

static struct claim *create_claim(struct job *job, struct shard *shard, const char *file_name)
{
    size_t length = strlen(file_name);
    struct claim *claim = xcalloc(1, sizeof *claim + length + 1);
    memcpy(claim->file_name, file_name, length + 1);
    claim->id = runtime_allocate_id(job->object.runtime);
    claim->grant_token = shard->token;
    claim->run = job->cache.metadata.run;
    claim->instance = shard->instance;
    claim->slot = (uint32_t)(shard - job->local.shards);
    struct item item = item_list_get(job->cache.list, claim->slot);
    struct byte_buffer item_copy = {};
    buffer_append(&item_copy, item.bytes, item.length);
    claim->item = shared_buffer_from(&item_copy);
    HASH_ADD_KEYPTR(hh, job->local.claims, claim->file_name, length, claim);

    shard_set_claim(shard, claim);
    claim->instance->claim_count++;
    claim->instance->claimed_run = claim->run;
    record_claim_change(claim->instance);
    emit_claim_event(claim, EVENT_CLAIM);
    return claim;
}

static void release_claim(struct job *job, struct claim *claim)
{
    struct instance *instance = claim->instance;
    HASH_DEL(job->local.claims, claim);
    if (claim->is_tombstone ||
        (claim->slot != NO_SLOT && job->local.shards[claim->slot].is_revoking))
        job_mark_assignment_dirty(job);
    claim_detach(claim);
    shared_buffer_unref(claim->item);
    free(claim);
    if (!instance)
        return;
    assert(instance->claim_count);
    instance->claim_count--;
    record_claim_change(instance);
    if (instance->is_leaving && !instance->claim_count)
        instance_end(instance, instance_left_error);
}

void claims_release_all(struct job *job)
{
    for (struct claim *first; (first = job->local.claims);) {
        assert(!first->hh.prev);
        release_claim(job, first);
    }
}

/* Completes the call and returns true, unless it must wait for another claim on a live grant. */
static bool try_claim(struct call *call)
{
    struct job *job = job_from_call(call);
    struct shard *shard = find_granted_shard(call);
    if (!shard && job->local.instances && !job_is_lease_valid(job)) {
        call_fail(call, ESTALE,
                  "the mount cannot prove that its ZooKeeper session "
                  "lives; wait for the shard's next grant");
    } else if (!shard) {
        call_fail(call, ESTALE,
                  "the shard is moving, or was marked or dropped, since "
                  "the file was opened; wait for its next grant");
    } else if (claim_find(job, call->entry_name)) {
        return false;
    } else {
        call->handle_id = create_claim(job, shard, call->entry_name)->id;
        call_succeed(call);
    }
    return true;
}

void claims_retry_waiters(struct job *job)
{
    struct call *call, *next;
    DL_FOREACH_SAFE (job->claim_waiters, call, next)
        try_claim(call);
}

void job_claim(struct call *call)
{
    struct job *job = job_from_call(call);
    const struct claim *claim = claim_find(job, call->entry_name);
    if (!call->handle_id) {
        call_fail(call, EPERM,
                  "only the instance's own mount can claim its shards; claim it there");
    } else if (claim && claim->id == call->owned_lock_id && !claim->is_lost &&
               job_is_lease_valid(job)) {
        call->handle_id = claim->id;
        call_succeed(call);
    } else if (!try_claim(call)) {
        call_wait_for_lock(call, &job->claim_waiters);
    }
}

void job_release(struct call *call)
{
    struct job *job = job_from_call(call);
    struct claim *claim = claim_find(job, call->entry_name);
    if (claim && claim->id == call->handle_id)
        release_claim(job, claim);
    marks_complete_calls(job);
    claims_retry_waiters(job);
    call_succeed(call);
}
