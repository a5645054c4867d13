#include "recipes/job/sync/dispatch.h"

#include <string.h>

#include "recipes/job/state/cache.h"
#include "recipes/job/state/failure.h"
#include "recipes/job/state/local_assignment.h"
#include "recipes/job/state/shards.h"
#include "recipes/runtime/mount_registry.h"

void record_possible_corruption(struct job *job, struct cache_entry *state)
{
    job->cache.is_possibly_corrupt = true;
    if (state)
        cache_entry_invalidate(state);
}

bool handle_op_result(struct job *job, const struct op *op, struct cache_entry *state)
{
    if (op->result == STORE_OK)
        return true;
    struct error error =
        op->result == STORE_NOT_EMPTY ? corrupt_job_error : store_result_to_error(op->result);
    bool is_read_in_same_batch = state && state->read_sequence == job->cache.batch_sequence;
    if (error.code)
        job_set_error(job, error);
    else if (!op_is_write(op))
        record_possible_corruption(job, state);
    else if (state && !is_read_in_same_batch)
        cache_entry_invalidate(state);
    return false;
}

void require_success(struct job *job, struct op *op)
{
    if (!handle_op_result(job, op, nullptr))
        record_possible_corruption(job, nullptr);
}

static bool is_for_current_job(const struct job *job, const struct op *op)
{
    if (strcmp(op->path, job->object.path) == 0 || strcmp(op->path, MOUNT_REGISTRY_PATH) == 0)
        return true;
    const char *data_path = job->cache.data_path;
    return data_path && strncmp(op->path, data_path, strlen(data_path)) == 0;
}

void apply_batch(struct job *job, struct batch *batch)
{
    struct job_cache *cache = &job->cache;
    assert(!batch->is_connection_lost);
    for (struct op *op = batch->ops; op; op = op->next) {
        const struct reply_handler *handler = op->tag;
        if (handler && op->result != STORE_ROLLED_BACK && is_for_current_job(job, op))
            handler->apply(job, op);
    }
    /* A new list or a removal also deletes znodes. But the watch event for its change of the
     * metadata arrives before any reply that shows those deletions. */
    if (cache->is_possibly_corrupt && cache->metadata_state.invalidated_at != CACHE_VALID)
        cache_entry_invalidate(&cache->metadata_state);
    else if (cache->is_possibly_corrupt && !job->object.error.code)
        job_set_error(job, corrupt_job_error);
    cache->is_possibly_corrupt = false;
}

void apply_writes_and_succeed(struct call *call)
{
    struct job *job = job_from_call(call);
    apply_batch(job, job->object.writes);
    call_succeed(call);
    local_assignment_apply(job);
    shards_update_grants(job);
}
