#include "recipes/job/job.h"

#include "recipes/job/assignment_writer.h"
#include "recipes/job/format/znodes.h"
#include "recipes/job/leader.h"
#include "recipes/job/ops/cleanup.h"
#include "recipes/job/ops/lifecycle.h"
#include "recipes/job/ops/trash_watcher.h"
#include "recipes/job/state/cache.h"
#include "recipes/job/state/failure.h"
#include "recipes/job/state/instances.h"
#include "recipes/job/state/local_assignment.h"
#include "recipes/job/state/shards.h"
#include "recipes/job/sync/gc.h"
#include "recipes/job/sync/mark_writer.h"
#include "recipes/job/sync/reads.h"
#include "recipes/job/sync/report_writer.h"
#include "recipes/job/sync/write_retry.h"
#include "recipes/runtime/scheduler.h"

/* The cause of the job's error may have been repaired, so everything is read and parsed again. */
static void clear_error(struct job *job)
{
    if (!job->object.error.code)
        return;
    job->object.error = NO_ERROR;
    job_cache_invalidate(job, true);
    /* Only the error completed the refresh of these calls, so the cache lacks what they need. */
    while (job->object.runnable_calls)
        call_retry(job->object.runnable_calls);
}

/* The parts of the cache that the job must keep current at present. */
static unsigned get_refresh_flags(const struct job *job)
{
    return job->object.refresh_flags | assignment_writer_get_refresh_flags(job) |
           waits_get_refresh_flags(job) |
           (job_is_leader(job) ? REFRESH_LOCAL | REFRESH_ASSIGNMENTS : 0) |
           (job->leader.plan_sequence ? REFRESH_OWNERS : 0) |
           (job->gc.needs_chunk_gc ? REFRESH_CHUNKS : 0) |
           (job->gc.needs_assignment_gc ? REFRESH_ASSIGNMENTS | REFRESH_LOCAL : 0);
}

/* A collection that an ACL has refused stays due, which keeps the object and its retry timer. */
static void clear_completed_gc(struct job *job)
{
    if (job->object.error.code && object_is_backing_off(&job->object) &&
        !job->object.runtime->is_stopping)
        return;
    if (job->gc.needs_chunk_gc && job_cache_is_current(job, REFRESH_CHUNKS, LATEST_SEQUENCE))
        job->gc.needs_chunk_gc = false;
    if (job->gc.needs_assignment_gc &&
        job_cache_is_current(job, REFRESH_ASSIGNMENTS | REFRESH_LOCAL, LATEST_SEQUENCE))
        job->gc.needs_assignment_gc = false;
}

/* An expired mount may have left an unfinished upload, which a refresh deletes. This also runs
 * during a refresh, since the refresh's own listing of the mounts may reveal the expiry. */
static void invalidate_orphaned_chunks(struct job *job)
{
    if (!job->gc.may_have_orphaned_chunks || !job->object.is_refreshing)
        return;
    job->gc.may_have_orphaned_chunks = false;
    cache_entry_invalidate(&job->cache.chunks_state);
}

/* Updates the local instances and the waiting calls from the cache. Returns true if that completed
 * a refresh, whose calls must run before another batch changes the cache. */
static bool process_cache(struct job *job)
{
    struct object *object = &job->object;
    if (job->local.session != object->runtime->session)
        local_assignment_reset(job);
    job->local.session = object->runtime->session;
    invalidate_orphaned_chunks(job);
    gc_find_dead_sessions(job);
    local_assignment_apply(job);
    shards_update_grants(job);
    claims_retry_waiters(job);
    marks_complete_calls(job);
    waits_complete_calls(job);
    clear_completed_gc(job);
    job->cache.is_updating = false;
    bool is_refreshed = object->is_refreshing && job_cache_is_current(job, object->refresh_flags,
                                                                      job->cache.refresh_sequence);
    if (is_refreshed) {
        job->cache.refreshed_ms = job_get_time_ms(job);
        object_complete_refresh(object);
    }
    instance_locks_retry_waiters(job);
    return is_refreshed;
}

static void on_batch_reply(struct object *object, struct batch *batch)
{
    struct job *job = job_from_object(object);
    write_retry_apply_batch(job, batch);
    process_cache(job);
}

static void send_batch(struct job *job, struct batch *batch)
{
    job->cache.is_updating = true;
    object_send_batch(&job->object, batch, on_batch_reply);
}

static void begin_refresh(struct object *object, struct batch *batch, unsigned refresh_flags)
{
    struct job *job = job_from_object(object);
    struct job_cache *cache = &job->cache;
    if (!cache->list)
        job_cache_clear(job);
    clear_error(job);
    invalidate_orphaned_chunks(job);
    cache->refresh_sequence = ++cache->batch_sequence;
    /* No watch reports changes to these. */
    if (!object->exists)
        cache_entry_invalidate(&cache->metadata_state);
    if (refresh_flags & REFRESH_INSTANCE_COUNT)
        cache_entry_invalidate(&cache->instance_count_state);
    if (refresh_flags & REFRESH_CHUNKS)
        cache_entry_invalidate(&cache->chunks_state);
    job_cache_add_reads(job, batch, refresh_flags);
    /* The reply lists the mounts again only if the runtime's registry is not current by then. */
    if (refresh_flags & REFRESH_ASSIGNMENTS)
        cache_entry_mark_changed(job, &cache->registry_state);
    send_batch(job, batch);
}

static bool add_gc_writes(struct job *job, struct batch *batch)
{
    return gc_add_writes(job, batch, get_refresh_flags(job));
}

/* Every batch carries the pending marks. It carries only one other kind of write, since two kinds
 * might write the same znode. */
static void add_due_writes(struct job *job, struct batch *batch)
{
    if (job->object.error.code) {
        write_retry_add(job, batch, WRITE_ASSIGNMENT, assignment_writer_add_writes);
        return;
    }
    if (write_retry_add(job, batch, WRITE_MARKS, marks_add_command_write))
        return;
    marks_add_page_writes(job, batch);
    const struct op *last_mark_op = batch->ops ? batch_get_last_op(batch, OP_SET) : nullptr;
    bool has_other_writes =
        write_retry_add(job, batch, WRITE_GC, add_gc_writes) ||
        write_retry_add(job, batch, WRITE_MARKS, marks_add_page_creates) ||
        write_retry_add(job, batch, WRITE_ASSIGNMENT, assignment_writer_add_writes) ||
        write_retry_add(job, batch, WRITE_LEADER, leader_add_writes) ||
        write_retry_add(job, batch, WRITE_REPORT, report_add_write);
    if (has_other_writes && last_mark_op)
        batch_start_multi_at(last_mark_op->next);
}

static void send_pending(struct object *object)
{
    struct job *job = job_from_object(object);
    cleanup_resume(job);
    if (!job->cache.list || process_cache(job))
        return;
    struct batch *batch = batch_new();
    if (job->cache.data_path) {
        add_due_writes(job, batch);
        write_retry_pad_batch(job, batch);
    }
    job->cache.batch_sequence++;
    unsigned refresh_flags = get_refresh_flags(job);
    if (refresh_flags || object->is_refreshing)
        job_cache_add_reads(job, batch, refresh_flags);
    if (batch->ops)
        send_batch(job, batch);
    else
        batch_free(batch);
}

static void on_watch_event(struct object *object, const char *relative_path, bool)
{
    struct job *job = job_from_object(object);
    clear_error(job);
    job_cache_on_watch_event(job, relative_path);
}

static void on_disconnected(struct object *object)
{
    struct job *job = job_from_object(object);
    clear_error(job);
    job_cache_invalidate(job, false);
    /* A write of either may have been lost. */
    job_mark_assignment_dirty(job);
    job_schedule_report(job, GRANT_REPORT_DELAY_MS);
    calls_succeed(&job->pending_leaves);
}

static void on_retry(struct object *object)
{
    struct job *job = job_from_object(object);
    clear_error(job);
    write_retry_resume(job);
}

static void on_mount_expired(struct object *object)
{
    struct job *job = job_from_object(object);
    cache_entry_mark_changed(job, &job->cache.registry_state);
    job->gc.may_have_orphaned_chunks = true;
}

static void shut_down(struct object *object)
{
    struct job *job = job_from_object(object);
    shards_lose_all(job);
    job_fail_waiting_calls(job, shutdown_error);
    struct instance *instance, *next;
    HASH_ITER (hh, job->local.instances, instance, next) {
        if (instance->join_call)
            instance_end(instance, shutdown_error);
        else
            instance_drain_and_leave(instance);
    }
    claims_retry_waiters(job);
}

static bool is_active(const struct object *object)
{
    const struct job *job = job_from_object(object);
    return job->local.instances || job->local.assignment || job->ready_waiters ||
           job->done_waiters || job->gc.needs_chunk_gc || job->gc.needs_assignment_gc ||
           job_is_leader(job);
}

/* True while the local assignment keeps other mounts from a claimed item. */
static bool requires_session(const struct object *object)
{
    for (const struct claim *claim = job_from_object(object)->local.claims; claim;
         claim = claim->hh.next)
        if (claim->slot != NO_SLOT || claim->is_tombstone)
            return true;
    return false;
}

static void destroy_job(struct object *object)
{
    struct job *job = job_from_object(object);
    job_handle_removal(job);
    claims_release_all(job);
    cleanup_free(job);
    item_list_free(job->cache.list);
}

static void start_recipe(struct runtime *runtime)
{
    trash_start_watcher(runtime, &job_recipe);
}

const struct recipe job_recipe = {
    .directory_name = JOBS_ZNODE,
    .type_name = "job",
    .object_size = sizeof(struct job),
    .modification_znode = "",
    .find = job_find,
    .create = job_create,
    .remove = job_remove,
    .is_live = job_is_live,
    .complete_lookup = job_complete_lookup,
    .start = start_recipe,
    .send_pending = send_pending,
    .refresh = begin_refresh,
    .on_watch_event = on_watch_event,
    .on_disconnected = on_disconnected,
    .on_retry = on_retry,
    .on_mount_expired = on_mount_expired,
    .shutdown = shut_down,
    .is_active = is_active,
    .requires_session = requires_session,
    .destroy = destroy_job,
};
