#include "recipes/job/ops/checkpoints.h"

#include <errno.h>

#include "recipes/job/format/znodes.h"
#include "recipes/job/ops/claims.h"
#include "recipes/job/ops/retry.h"
#include "recipes/job/state/summary.h"
#include "recipes/job/sync/writes.h"

constexpr uint64_t BUCKET_COUNT = 64;

/* A write tries these in a cycle, since other mounts may delete the checkpoint and its bucket. */
enum write_method : unsigned {
    METHOD_SET,
    METHOD_CREATE,
    METHOD_CREATE_WITH_BUCKET,
    METHOD_COUNT,
};
constexpr unsigned MAX_WRITE_ATTEMPTS = 4 * METHOD_COUNT;

struct checkpoint_read {
    /* The job's cached id if the read was sent without a refresh; otherwise 0. */
    uint64_t assumed_job_id;
};

struct checkpoint_write {
    unsigned failed_attempt_count;
    /* The set or the create in the batch in flight. */
    const struct op *write;
};

struct checkpoint_removal {
    const struct op *deletion;
};

static char *get_bucket_path(const struct call *call)
{
    return xasprintf("%s/" CHECKPOINTS_ZNODE "/%02" PRIx64, job_from_call(call)->cache.data_path,
                     file_name_hash(call->entry_name) % BUCKET_COUNT);
}

static char *get_checkpoint_path(const struct call *call)
{
    AUTO_FREE char *bucket_path = get_bucket_path(call);
    AUTO_FREE char *znode = encode_znode_name(call->entry_name);
    return xasprintf("%s/%s", bucket_path, znode);
}

/* Retries the call after a lost connection, or fails it if ZooKeeper refused `op`. Returns true in
 * both cases. A missing or an existing znode is left to the caller. */
[[nodiscard]] static bool handle_batch_error(struct call *call, const struct batch *batch,
                                             const struct op *op)
{
    if (!batch->is_connection_lost)
        return call_fail_on_error(call, store_result_to_error(op->result));
    call->is_outcome_unknown = true;
    call_retry(call);
    return true;
}

/* Reading. */

static bool has_current_metadata(const struct job *job)
{
    return job->cache.data_path && job->cache.metadata_state.invalidated_at == CACHE_VALID &&
           !job->cache.is_updating;
}

static void on_read_reply(struct call *call, struct batch *batch)
{
    const struct job *job = job_from_call(call);
    struct op *read = batch_get_last_op(batch, OP_GET);
    if (handle_batch_error(call, batch, read))
        return;
    call->modified_ms = read->stat.modified_ms;
    uint64_t assumed_job_id = CALL_STATE(call, struct checkpoint_read)->assumed_job_id;
    if (assumed_job_id && (!has_current_metadata(job) || assumed_job_id != job->cache.metadata.id))
        call_retry(call);
    else if (read->result == STORE_OK || call->instance_name)
        call_return_output(call, &read->data);
    else
        call_complete(call, ENOENT);
}

static void send_read(struct call *call, uint64_t assumed_job_id)
{
    if (validate_name(call->entry_name).code) {
        call_complete(call, ENOENT);
        return;
    }
    CALL_STATE(call, struct checkpoint_read)->assumed_job_id = assumed_job_id;
    AUTO_FREE char *path = get_checkpoint_path(call);
    struct batch *batch = batch_new();
    if (assumed_job_id)
        batch_sync(batch);
    batch_get(batch, 0, "%s", path);
    call_send_batch(call, batch, on_read_reply);
}

static void send_read_after_refresh(struct call *call)
{
    send_read(call, 0);
}

/* With current metadata, one batch is enough: its sync delivers any watch event for the metadata
 * before the reply. */
void job_read_checkpoint(struct call *call)
{
    const struct job *job = job_from_call(call);
    call->refresh_flags = REFRESH_REQUIRE_EXISTS;
    call->continuation = send_read_after_refresh;
    if (has_current_metadata(job) && !job->object.error.code)
        send_read(call, job->cache.metadata.id);
    else
        call_retry(call);
}

/* Writing. */

static bool can_write(const struct call *call)
{
    const struct job *job = job_from_call(call);
    const struct claim *claim = claim_find(job, call->entry_name);
    if (claim && claim->is_lost)
        return false;
    return find_granted_shard(call) ||
           (claim && claim->grant_token == call->handle_id && claim->instance &&
            claim->instance == instance_find_joined(job, call->instance_name) &&
            job_is_lease_valid(job));
}

static call_fn send_write;

static void on_write_reply(struct call *call, struct batch *batch)
{
    struct checkpoint_write *state = CALL_STATE(call, struct checkpoint_write);
    if (handle_batch_error(call, batch, batch->failed_op ? batch->failed_op : state->write))
        return;
    if (state->write->result == STORE_OK)
        call_succeed(call);
    else if (++state->failed_attempt_count == MAX_WRITE_ATTEMPTS)
        call_complete_with(call, corrupt_job_error);
    else
        send_write(call);
}

static void send_write(struct call *call)
{
    if (!can_write(call)) {
        call_fail(call, ESTALE, "this instance no longer owns the shard; stop working on it");
        return;
    }
    if (!call->object->runtime->is_connected) {
        call_retry(call);
        return;
    }
    struct checkpoint_write *state = CALL_STATE(call, struct checkpoint_write);
    unsigned method = state->failed_attempt_count % METHOD_COUNT;
    AUTO_FREE char *bucket_path = get_bucket_path(call);
    AUTO_FREE char *path = get_checkpoint_path(call);
    struct batch *batch = batch_new();
    if (method == METHOD_CREATE_WITH_BUCKET)
        batch_create(batch, 0, nullptr, "%s", bucket_path);
    struct op *write = method == METHOD_SET
                           ? batch_set(batch, ANY_VERSION, &call->input, "%s", path)
                           : batch_create(batch, 0, &call->input, "%s", path);
    /* A multi of its own, since the bucket may exist already. */
    batch_start_multi_at(write);
    add_modification_time_update(job_from_call(call), batch);
    state->write = write;
    call_send_batch(call, batch, on_write_reply);
}

void job_write_checkpoint(struct call *call)
{
    /* For call_retry(). The first attempt needs no refresh. */
    call->continuation = send_write;
    if (call->input.length > CHECKPOINT_MAX_BYTES)
        call_fail(call, EFBIG, "the limit for a checkpoint is %d KiB; store less in it",
                  CHECKPOINT_MAX_BYTES / 1024);
    else
        send_write(call);
}

/* Removing. */

static void on_removal_reply(struct call *call, struct batch *batch)
{
    const struct op *deletion = CALL_STATE(call, struct checkpoint_removal)->deletion;
    if (!handle_batch_error(call, batch, deletion))
        call_complete(call, deletion->result == STORE_OK || call->is_outcome_unknown ? 0 : ENOENT);
}

static void send_removal(struct call *call)
{
    const struct job *job = job_from_call(call);
    if (validate_name(call->entry_name).code) {
        call_complete(call, ENOENT);
        return;
    }
    if (job_count_instances(job) &&
        item_list_find_file(job->cache.list, call->entry_name) != NO_SLOT) {
        call_reject_as_busy(call, "a listed item's checkpoint cannot be removed while the job has "
                                  "instances; stop them, or drop the item, first");
        return;
    }
    AUTO_FREE char *bucket_path = get_bucket_path(call);
    AUTO_FREE char *path = get_checkpoint_path(call);
    struct batch *batch = batch_new();
    CALL_STATE(call, struct checkpoint_removal)->deletion =
        batch_delete(batch, ANY_VERSION, "%s", path);
    add_modification_time_update(job, batch);
    /* This fails, by itself, unless the bucket is now empty. */
    batch_start_multi_at(batch_delete(batch, ANY_VERSION, "%s", bucket_path));
    call_send_batch(call, batch, on_removal_reply);
}

void job_remove_checkpoint(struct call *call)
{
    call_refresh_then(call, REFRESH_REQUIRE_EXISTS | REFRESH_LIST | REFRESH_ASSIGNMENTS,
                      send_removal);
}

/* Listing. */

static void on_checkpoint_listings_reply(struct call *call, struct batch *batch)
{
    AUTO_BUFFER struct byte_buffer names = {};
    for (const struct op *listing = batch->ops; listing; listing = listing->next) {
        if (handle_batch_error(call, batch, listing))
            return;
        for (int32_t i = 0; listing->children && i < listing->stat.child_count; i++) {
            AUTO_FREE char *name = decode_canonical_znode_name(listing->children[i], validate_name);
            if (name)
                buffer_append_line(&names, name);
        }
    }
    call_return_output(call, &names);
}

static void on_bucket_listing_reply(struct call *call, struct batch *batch)
{
    const struct op *listing = batch_get_last_op(batch, OP_LIST);
    if (handle_batch_error(call, batch, listing))
        return;
    if (!listing->children || !listing->stat.child_count) {
        call_succeed(call);
        return;
    }
    struct batch *next = batch_new();
    for (int32_t i = 0; i < listing->stat.child_count; i++)
        batch_list(next, 0, "%s/%s", listing->path, listing->children[i]);
    call_send_batch(call, next, on_checkpoint_listings_reply);
}

static void list_buckets(struct call *call)
{
    struct batch *batch = batch_new();
    batch_list(batch, 0, "%s/" CHECKPOINTS_ZNODE, job_from_call(call)->cache.data_path);
    call_send_batch(call, batch, on_bucket_listing_reply);
}

void job_list_checkpoints(struct call *call)
{
    call_refresh_then(call, REFRESH_REQUIRE_EXISTS, list_buckets);
}
