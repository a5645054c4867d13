#include "recipes/job/ops/lifecycle.h"

#include <errno.h>

#include "recipes/job/format/znodes.h"
#include "recipes/job/ops/cleanup.h"
#include "recipes/job/ops/trash_entry.h"
#include "recipes/job/state/cache.h"
#include "recipes/job/sync/writes.h"
#include "recipes/runtime/delete_tree.h"
#include "recipes/runtime/lookup.h"

static struct lifecycle_state *get_state(struct call *call)
{
    return CALL_STATE(call, struct lifecycle_state);
}

static bool has_removal_marker(const struct job *job)
{
    return job->cache.metadata.is_removed && job->cache.metadata.id && !job->object.error.code;
}

/* Replacing metadata that is a removal marker or corrupt, for which the cache has no data path. */

static void read_metadata_and_children(struct call *call,
                                       void (*on_reply)(struct call *call, struct batch *batch))
{
    struct batch *batch = batch_new();
    get_state(call)->listing = batch_list(batch, 0, "%s", call->object->path);
    get_state(call)->metadata_read = batch_get(batch, 0, "%s", call->object->path);
    call_send_batch(call, batch, on_reply);
}

/* For the reply to that batch. Unless its two reads show one version of an existing znode, this
 * fails or retries the call and returns true. */
[[nodiscard]] static bool handle_unusable_reads(struct call *call, const struct batch *batch)
{
    const struct op *listing = get_state(call)->listing, *read = get_state(call)->metadata_read;
    if (!batch->is_connection_lost) {
        if (call_fail_on_error(call, store_result_to_error(listing->result)))
            return true;
        if (listing->result == STORE_OK && read->result == STORE_OK &&
            listing->stat.modified_zxid == read->stat.modified_zxid)
            return false;
    }
    call_retry(call);
    return true;
}

/* A new job of this name can have the version in `listing`, but none of its children. */
static struct batch *build_metadata_replacement(const struct op *listing,
                                                const struct byte_buffer *data)
{
    assert(listing->stat.child_count);
    struct batch *batch = batch_new();
    batch_check(batch, ANY_VERSION, "%s/%s", listing->path, listing->children[0]);
    batch_set(batch, listing->stat.version, data, "%s", listing->path);
    return batch;
}

/* Unless `batch` is known to have committed, fails or retries the call and returns true. */
[[nodiscard]] static bool handle_failed_write(struct call *call, const struct batch *batch)
{
    if (!batch->is_connection_lost && !batch->failed_op)
        return false;
    call->is_outcome_unknown |= batch->is_connection_lost;
    if (batch->is_connection_lost ||
        !call_fail_on_error(call, store_result_to_error(batch->failed_op->result)))
        call_retry(call);
    return true;
}

/* Lookup. */

bool job_is_live(const struct byte_buffer *data)
{
    AUTO_METADATA struct job_metadata metadata;
    return !metadata_parse(&metadata, data).code && !metadata.is_removed;
}

static void complete_as_missing(struct call *call)
{
    call_complete(call, ENOENT);
}

void job_complete_lookup(struct call *call)
{
    if (has_removal_marker(job_from_call(call)))
        cleanup_wait(call, complete_as_missing);
    else
        call_complete(call, call->object->exists ? 0 : ENOENT);
}

void job_find(struct call *call)
{
    /* A job cannot be removed while it has instances. */
    if (job_has_stored_assignment(job_from_call(call)))
        call_succeed(call);
    else
        object_find(call);
}

/* mkdir. */

static void format_new_metadata(struct call *call, struct byte_buffer *data)
{
    get_state(call)->job_id = object_generate_id(call->object);
    metadata_format(&(struct job_metadata){.id = get_state(call)->job_id, .run = 1}, data);
}

static void add_data_znodes(struct call *call, struct batch *batch)
{
    static const char *const names[] = {LIST_ZNODE,   NAMES_ZNODE, ASSIGNMENTS_ZNODE, REPORTS_ZNODE,
                                        LEADER_ZNODE, MARKS_ZNODE, CHECKPOINTS_ZNODE, nullptr};
    object_add_data_znodes(call->object, batch, get_state(call)->job_id, names);
}

static void on_created(struct call *call)
{
    cache_entry_invalidate(&job_from_call(call)->cache.metadata_state);
    call_succeed(call);
}

static void on_marker_replacement_reply(struct call *call, struct batch *batch)
{
    if (handle_failed_write(call, batch))
        return;
    cleanup_start(job_from_call(call), 0);
    on_created(call);
}

static void replace_removal_marker(struct call *call, struct batch *reads)
{
    if (handle_unusable_reads(call, reads))
        return;
    const struct op *listing = get_state(call)->listing;
    bool is_marker = metadata_is_removal_marker(&get_state(call)->metadata_read->data);
    /* Only the marker is left, and the owner of its trash entry may be frozen. */
    if (is_marker && !listing->stat.child_count)
        cleanup_start(job_from_call(call), CLEANUP_ANY_OWNER);
    if (!is_marker || !listing->stat.child_count) {
        call_retry(call);
        return;
    }
    AUTO_BUFFER struct byte_buffer data = {};
    format_new_metadata(call, &data);
    struct batch *batch = build_metadata_replacement(listing, &data);
    /* The trash entry becomes the only record of the old job's znodes, so it must still exist. */
    trash_entry_add_takeover(batch, call->object, ANY_VERSION);
    add_data_znodes(call, batch);
    call_send_batch(call, batch, on_marker_replacement_reply);
}

static void create_over_removal_marker(struct call *call)
{
    read_metadata_and_children(call, replace_removal_marker);
}

static void create_job(struct call *call)
{
    const struct job *job = job_from_call(call);
    uint64_t attempted_id = get_state(call)->job_id;
    if (has_removal_marker(job)) {
        cleanup_wait(call, create_over_removal_marker);
    } else if (job->object.exists) {
        call_complete(call, attempted_id && job->cache.metadata.id == attempted_id ? 0 : EEXIST);
    } else {
        AUTO_BUFFER struct byte_buffer data = {};
        format_new_metadata(call, &data);
        struct batch *batch = call_begin_write(call, on_created);
        batch_create(batch, 0, &data, "%s", job->object.path);
        add_data_znodes(call, batch);
    }
}

void job_create(struct call *call)
{
    call_refresh_then(call, 0, create_job);
}

/* rmdir. Its `is_outcome_unknown` means that it may have, or has, stored the removal marker. */

/* The marker is padded to the `length` of the metadata that it replaces, to pass a byte quota. */
static void format_padded_marker(struct byte_buffer *data, size_t length)
{
    buffer_free(data);
    metadata_format_removal_marker(data);
    pad_record(data, length);
}

/* The name of any instance, or nullptr. The assignments of a job with an error are not reliable. */
static const char *find_instance_name(const struct job *job)
{
    if (job->local.instances)
        return job->local.instances->name;
    for (const struct cached_assignment *cached = job->cache.assignments;
         cached && !job->object.error.code; cached = cached->hh.next)
        if (cached->assignment.entry_count)
            return cached->assignment.entries[0].name;
    return nullptr;
}

static void complete_removal(struct call *call)
{
    if (call->is_outcome_unknown)
        call_succeed(call);
    else
        call_fail(call, ENOENT, "the job has been removed already; check the name");
}

static void on_corrupt_replacement_reply(struct call *call, struct batch *batch)
{
    /* Corrupt metadata can be shorter than a removal marker. */
    if (!batch->is_connection_lost && batch->failed_op &&
        batch->failed_op->result == STORE_OVER_QUOTA) {
        delete_object_tree(call);
    } else if (!handle_failed_write(call, batch)) {
        call->is_outcome_unknown = true;
        cleanup_wait(call, complete_removal);
    }
}

static void replace_corrupt_metadata(struct call *call, struct batch *reads)
{
    if (handle_unusable_reads(call, reads))
        return;
    const struct op *listing = get_state(call)->listing, *read = get_state(call)->metadata_read;
    AUTO_METADATA struct job_metadata metadata;
    struct error error = metadata_parse(&metadata, &read->data);
    if (error.code == EPROTONOSUPPORT) {
        call_complete_with(call, error);
    } else if (!error.code &&
               (metadata.is_removed || metadata.id != job_from_call(call)->cache.metadata.id)) {
        /* The corrupt job has been removed meanwhile. */
        call_retry(call);
    } else if (!listing->stat.child_count) {
        delete_object_tree(call);
    } else {
        AUTO_BUFFER struct byte_buffer data = {};
        format_padded_marker(&data, read->data.length);
        call_send_batch(call, build_metadata_replacement(listing, &data),
                        on_corrupt_replacement_reply);
    }
}

static void on_marker_committed(struct call *call)
{
    call->is_outcome_unknown = true;
    call_retry(call);
}

static void write_removal_marker(struct call *call)
{
    struct job *job = job_from_call(call);
    get_state(call)->job_id = job->cache.metadata.id;
    struct batch *batch = call_begin_write(call, on_marker_committed);
    struct op *update = add_metadata_update(job, batch, &job->cache.metadata);
    format_padded_marker(&update->data, job->cache.metadata_state.data_length);
    add_no_join_check(job, batch);
}

static void remove_job(struct call *call)
{
    const struct job *job = job_from_call(call);
    uint64_t attempted_id = get_state(call)->job_id;
    if (has_removal_marker(job)) {
        cleanup_wait(call, complete_removal);
        return;
    }
    if (call->is_outcome_unknown &&
        (!job->object.exists || (attempted_id && job->cache.metadata.id != attempted_id))) {
        call_succeed(call);
        return;
    }
    bool is_corrupt = job->object.error.code == EBADMSG;
    if (!is_corrupt && call_fail_if_unavailable(call))
        return;
    const char *instance_name = find_instance_name(job);
    if (instance_name) {
        if (!call_retry_if_recent(call))
            call_fail(call, EBUSY, "the job has instances, such as %s; stop them first",
                      instance_name);
    } else if (is_corrupt) {
        read_metadata_and_children(call, replace_corrupt_metadata);
    } else if (job->cache.metadata.page_count && !(call->refresh_flags & REFRESH_MARKS)) {
        /* A mark page may require a feature that this version lacks. */
        call_refresh_then(call, call->refresh_flags | REFRESH_OWNERS, remove_job);
    } else {
        write_removal_marker(call);
    }
}

void job_remove(struct call *call)
{
    call_refresh_then(call, REFRESH_INSTANCE_COUNT | REFRESH_ASSIGNMENTS, remove_job);
}
