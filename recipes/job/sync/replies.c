#include "recipes/job/sync/replies.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

#include "recipes/base/fields.h"
#include "recipes/job/state/cache.h"
#include "recipes/job/state/failure.h"
#include "recipes/job/state/local_assignment.h"
#include "recipes/job/state/mark_counts.h"
#include "recipes/job/state/shards.h"
#include "recipes/runtime/mount_registry.h"

static const char *get_znode_name(const struct op *op)
{
    return strrchr(op->path, '/') + 1;
}

/* For an `op` that succeeded: whether it carries data other than the cached version. */
static bool has_new_version(const struct op *op, const struct cache_entry *state)
{
    return op->kind != OP_CHECK && op->stat.modified_zxid != state->zxid;
}

static void record_version(struct job *job, const struct op *op, struct cache_entry *state)
{
    state->zxid = op->stat.modified_zxid;
    state->version = op->stat.version;
    state->data_length = op->data.length;
    job->cache.newest_zxid = MAX(job->cache.newest_zxid, state->zxid);
}

/* For a record that did not parse, or that refers to a newer list than the cached metadata does. */
static void reject_record(struct job *job, struct cache_entry *state, struct error parse_error)
{
    if (parse_error.code == EPROTONOSUPPORT)
        job_set_error(job, parse_error);
    else
        record_possible_corruption(job, state);
}

/* The metadata and the list. */

static void recount_all_pages(struct job *job)
{
    for (uint32_t i = 0; i < job->cache.page_count; i++)
        job_recount_page(job, i);
    job_mark_assignment_dirty(job);
    job_request_plan(job);
}

static void apply_reset(struct job *job)
{
    for (uint32_t i = 0; i < job->cache.page_count; i++)
        job_cache_clear_page(&job->cache.pages[i]);
    /* A claim that the resetting mount did not see is for a run that no longer exists, and its mark
     * would count for every run below that one. */
    if (job->local.claims)
        shards_lose_all(job);
    struct call *call, *next;
    DL_FOREACH_SAFE (job->done_waiters, call, next)
        if (call->round_or_run > job->cache.metadata.run)
            call_fail(call, ESTALE,
                      "the job was reset to an earlier run; read done again to wait for that one");
}

/* Takes ownership of what `metadata` points to. */
static void set_metadata(struct job *job, const struct job_metadata *metadata)
{
    struct job_cache *cache = &job->cache;
    AUTO_METADATA struct job_metadata old = cache->metadata;
    cache->metadata = *metadata;
    job->object.exists = !metadata->is_removed;
    if (!cache->data_path && !metadata->is_removed)
        cache->data_path = object_get_data_path(&job->object, metadata->id);
    if (!upload_ids_are_equal(old.list, metadata->list)) {
        buffer_free(&cache->download);
        job_cache_clear_chunks(job);
    }
    bool has_new_page_count = old.page_count != metadata->page_count;
    if (has_new_page_count)
        for (uint64_t i = MIN(old.page_count, metadata->page_count); i < cache->page_count; i++)
            job_cache_clear_page(&cache->pages[i]);
    bool was_reset = old.id == metadata->id && old.reset_count != metadata->reset_count;
    if (was_reset)
        apply_reset(job);
    if (was_reset || old.run != metadata->run || has_new_page_count)
        recount_all_pages(job);
}

/* A job whose list has gone back was restored from a backup, and counts as a different job. */
static bool is_same_job(const struct job_metadata *old, const struct job_metadata *metadata)
{
    return !metadata->is_removed && metadata->id == old->id &&
           (metadata->list.generation > old->list.generation ||
            upload_ids_are_equal(metadata->list, old->list));
}

void apply_metadata_reply(struct job *job, struct op *op)
{
    struct cache_entry *state = &job->cache.metadata_state;
    struct job_metadata metadata = {.is_removed = true};
    bool is_missing = op->kind == OP_GET && op->result == STORE_NO_NODE;
    if (!is_missing) {
        if (!handle_op_result(job, op, state) || !has_new_version(op, state))
            return;
        struct error error = metadata_parse(&metadata, &op->data);
        if (error.code) {
            metadata_free(&metadata);
            job_set_error(job, error.code == EBADMSG ? corrupt_job_error : error);
            return;
        }
    }
    if (!is_same_job(&job->cache.metadata, &metadata)) {
        /* The removal invalidates every entry, but this reply is valid for the metadata. */
        uint64_t invalidated_at = state->invalidated_at;
        job_handle_removal(job);
        state->invalidated_at = invalidated_at;
    }
    record_version(job, op, state);
    set_metadata(job, &metadata);
}

void apply_new_list(struct job *job, struct item_list *list)
{
    struct job_cache *cache = &job->cache;
    shards_apply_list(job, list);
    item_list_free(cache->list);
    cache->list = list;
    job_cache_resize_pages(job);
    recount_all_pages(job);
    for (struct cached_assignment *cached = cache->assignments; cached; cached = cached->hh.next)
        assignment_filter_removed_slots(&cached->assignment, list);
    job->local.has_unapplied_assignment = true;
}

void apply_chunk_reply(struct job *job, struct op *op)
{
    const struct job_metadata *metadata = &job->cache.metadata;
    struct byte_buffer *download = &job->cache.download;
    AUTO_FREE char *expected_name =
        xasprintf(PRI_CHUNK, CHUNK_ARGUMENTS(metadata->list, download->length / CHUNK_BYTES));
    if (strcmp(get_znode_name(op), expected_name) != 0 || !handle_op_result(job, op, nullptr))
        return;
    if (op->data.length != MIN(metadata->list_bytes - download->length, CHUNK_BYTES)) {
        job_set_error(job, corrupt_job_error);
        return;
    }
    /* Reserves the whole size at once, since growing would need twice the memory. */
    if (!download->length) {
        buffer_resize(download, metadata->list_bytes);
        buffer_resize(download, 0);
    }
    buffer_append(download, op->data.bytes, op->data.length);
    if (download->length < metadata->list_bytes)
        return;
    struct item_list *list = item_list_parse(download, metadata->list.generation);
    if (list)
        apply_new_list(job, list);
    else
        job_set_error(job, corrupt_job_error);
}

void apply_chunk_listing_reply(struct job *job, struct op *op)
{
    struct job_cache *cache = &job->cache;
    if (!handle_op_result(job, op, &cache->chunks_state))
        return;
    job_cache_clear_chunks(job);
    for (int32_t i = 0; i < op->stat.child_count; i++) {
        struct upload_id upload_id;
        if (!chunk_name_parse(op->children[i], &upload_id))
            continue;
        struct chunk *chunk = xcalloc(1, sizeof *chunk);
        *chunk = (struct chunk){.name = xstrdup(op->children[i]), .upload_id = upload_id};
        LL_PREPEND(cache->chunks, chunk);
        /* An uncommitted upload is garbage only if its session has expired. */
        if (upload_id.generation > cache->metadata.list.generation)
            cache_entry_invalidate(&cache->registry_state);
    }
}

/* Instances. */

void apply_registry_reply(struct job *job, struct op *op)
{
    struct mount_registry *registry = job->object.runtime->registry;
    mount_registry_apply_listing(registry, op);
    mount_registry_keep_current(registry);
    job_cache_mark_dead_sessions(job);
}

void apply_instance_count_reply(struct job *job, struct op *op)
{
    if (!handle_op_result(job, op, &job->cache.instance_count_state))
        return;
    record_version(job, op, &job->cache.instance_count_state);
    job->cache.instance_count = (uint32_t)op->stat.child_count;
}

void apply_assignment_listing_reply(struct job *job, struct op *op)
{
    if (!handle_op_result(job, op, &job->cache.assignment_listing_state))
        return;
    struct cached_assignment *cached, *next;
    for (int32_t i = 0; i < op->stat.child_count; i++) {
        cached = job_cache_find_assignment(job, op->children[i]);
        if (!cached) {
            cached = job_cache_add_assignment(job, op->children[i]);
            if (!cached)
                continue;
            cache_entry_invalidate(&job->cache.registry_state);
        }
        cached->is_listed = true;
    }
    HASH_ITER (hh, job->cache.assignments, cached, next) {
        if (cached->is_listed || cached == job->local.assignment)
            cached->is_listed = false;
        else
            job_cache_remove_assignment(job, cached);
    }
}

/* A failed write may have carried this mount's changes, or its directives as the leader. */
static void request_rewrite(struct job *job)
{
    job_mark_assignment_dirty(job);
    job_request_plan(job);
}

void apply_assignment_reply(struct job *job, struct op *op)
{
    struct cached_assignment *cached = job_cache_find_assignment(job, get_znode_name(op));
    if (!cached)
        return;
    if (op->result == STORE_NO_NODE || (op->kind == OP_DELETE && op->result == STORE_OK)) {
        if (cached != job->local.assignment)
            job_cache_remove_assignment(job, cached);
        else if (cached->exists)
            local_assignment_reset(job);
        return;
    }
    if (op->result != STORE_OK)
        request_rewrite(job);
    if (!handle_op_result(job, op, &cached->state) || !has_new_version(op, &cached->state))
        return;
    struct assignment assignment = {};
    struct error error = assignment_parse_reusing(&assignment, &op->data, &cached->assignment);
    if (error.code || assignment.generation > job->cache.metadata.list.generation) {
        assignment_free(&assignment);
        reject_record(job, &cached->state, error);
        return;
    }
    record_version(job, op, &cached->state);
    assignment_filter_removed_slots(&assignment, job->cache.list);
    assignment_free(&cached->assignment);
    cached->assignment = assignment;
    cached->exists = true;
    job->local.has_unapplied_assignment |= cached == job->local.assignment;
    job_request_plan(job);
}

/* No grant depends on a report, so one that cannot be read counts as empty. */
void apply_report_reply(struct job *job, struct op *op)
{
    struct cached_assignment *cached = job_cache_find_assignment(job, get_znode_name(op));
    if (!cached)
        return;
    report_free(&cached->report);
    if (op->result != STORE_OK)
        return;
    struct error error = report_parse(&cached->report, &op->data);
    if (error.code)
        job_set_error(job, error);
}

void apply_leader_reply(struct job *job, struct op *op)
{
    struct cache_entry *state = &job->cache.leader_state;
    if (op->result != STORE_OK)
        request_rewrite(job);
    if (!handle_op_result(job, op, state) || !has_new_version(op, state))
        return;
    uint64_t leader_session = 0;
    if (op->data.length && !parse_hex(op->data.bytes, &leader_session)) {
        record_possible_corruption(job, state);
        return;
    }
    record_version(job, op, state);
    job->cache.leader_session = leader_session;
    /* A new leader must first read all that the previous one assigned, so an earlier request for a
     * plan is replaced by one with the current sequence. */
    job->leader.plan_sequence = 0;
    job_request_plan(job);
    if (leader_session && !job_is_leader(job))
        cache_entry_invalidate(&job->cache.registry_state);
}

/* Marks. */

void apply_page_reply(struct job *job, struct op *op)
{
    const struct job_cache *cache = &job->cache;
    uint64_t index;
    if (!parse_decimal(get_znode_name(op), &index) || index >= cache->page_count ||
        index >= cache->metadata.page_count)
        return;
    struct cached_page *cached = &cache->pages[index];
    if (!handle_op_result(job, op, &cached->state))
        return;
    if (has_new_version(op, &cached->state)) {
        struct mark_page page;
        struct error error = mark_page_parse(&page, &op->data);
        if (error.code || page.generation > cache->metadata.list.generation) {
            mark_page_free(&page);
            reject_record(job, &cached->state, error);
            return;
        }
        record_version(job, op, &cached->state);
        if (!cached->page)
            cached->page = xcalloc(1, sizeof page);
        mark_page_free(cached->page);
        *cached->page = page;
        job_recount_page(job, (uint32_t)index);
    }
    cached->is_possibly_stale = false;
}
