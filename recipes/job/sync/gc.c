#include "recipes/job/sync/gc.h"

#include "recipes/job/format/znodes.h"
#include "recipes/job/state/cache.h"
#include "recipes/job/state/uploads.h"
#include "recipes/job/sync/dispatch.h"
#include "recipes/job/sync/writes.h"
#include "recipes/runtime/mount_registry.h"

void gc_find_dead_sessions(struct job *job)
{
    if (job->cache.registry_state.invalidated_at != CACHE_VALID &&
        mount_registry_is_current(job->object.runtime->registry))
        job_cache_mark_dead_sessions(job);
}

static bool is_garbage_chunk(const struct job *job, const struct chunk *chunk)
{
    struct upload_id id = chunk->upload_id, current_id = job->cache.metadata.list;
    return !upload_ids_are_equal(id, current_id) &&
           (chunk->is_orphaned || id.generation <= current_id.generation ||
            (id.session == job->local.session && !uploads_contain_attempt(job, id)));
}

static bool has_garbage_chunks(const struct job *job, unsigned refresh_flags)
{
    if (!(refresh_flags & REFRESH_WITH_GC))
        return false;
    for (const struct chunk *chunk = job->cache.chunks; chunk; chunk = chunk->next)
        if (is_garbage_chunk(job, chunk))
            return true;
    return false;
}

/* It must have been read, since the names of its instances are deleted with it. */
static bool can_delete_assignment(const struct cached_assignment *cached)
{
    return cached->is_dead && cached->state.invalidated_at != CACHE_INVALID;
}

bool gc_is_due(const struct job *job, unsigned refresh_flags)
{
    if (refresh_flags & REFRESH_ASSIGNMENTS)
        for (const struct cached_assignment *cached = job->cache.assignments; cached;
             cached = cached->hh.next)
            if (can_delete_assignment(cached))
                return true;
    return has_garbage_chunks(job, refresh_flags);
}

/* Removes up to MAX_NAMES_PER_MULTI entries with their names, and the assignment with the last. */
static void add_dead_assignment_writes(struct job *job, struct batch *batch,
                                       const struct cached_assignment *cached)
{
    size_t entry_count = cached->assignment.entry_count, kept_count = 0;
    if (entry_count <= MAX_NAMES_PER_MULTI) {
        add_assignment_delete(job, batch, cached);
    } else {
        AUTO_ASSIGNMENT struct assignment remainder = assignment_copy(&cached->assignment);
        kept_count = entry_count - MAX_NAMES_PER_MULTI;
        while (remainder.entry_count > kept_count)
            assignment_remove_entry(&remainder, remainder.entry_count - 1);
        batch_start_multi_at(add_assignment_update(job, batch, cached, &remainder));
    }
    for (size_t i = kept_count; i < entry_count; i++)
        add_name_delete(job, batch, cached->assignment.entries[i].name);
}

static void on_chunk_delete_reply(struct job *job, struct op *op)
{
    handle_op_result(job, op, &job->cache.chunks_state);
}

static void add_chunk_delete(struct job *job, struct batch *batch, const struct chunk *chunk)
{
    ON_REPLY(
        batch_delete(batch, ANY_VERSION, "%s/" LIST_ZNODE "/%s", job->cache.data_path, chunk->name),
        on_chunk_delete_reply);
}

static void add_garbage_chunk_deletes(struct job *job, struct batch *batch)
{
    /* A mount may have committed its list, unseen by this one, before its session expired. */
    batch_start_multi_at(add_metadata_check(job, batch));
    for (const struct chunk *chunk = job->cache.chunks; chunk && !batch_is_full(batch);
         chunk = chunk->next)
        if (is_garbage_chunk(job, chunk))
            add_chunk_delete(job, batch, chunk);
    job_cache_clear_chunks(job);
    cache_entry_invalidate(&job->cache.chunks_state);
}

bool gc_add_writes(struct job *job, struct batch *batch, unsigned refresh_flags)
{
    if (job->cache.metadata_state.invalidated_at == CACHE_INVALID || !gc_is_due(job, refresh_flags))
        return false;
    if (refresh_flags & REFRESH_ASSIGNMENTS)
        for (const struct cached_assignment *cached = job->cache.assignments; cached;
             cached = cached->hh.next)
            if (can_delete_assignment(cached))
                add_dead_assignment_writes(job, batch, cached);
    if (has_garbage_chunks(job, refresh_flags))
        add_garbage_chunk_deletes(job, batch);
    return true;
}

void gc_add_list_deletes(struct job *job, struct batch *batch)
{
    for (const struct chunk *chunk = job->cache.chunks; chunk; chunk = chunk->next)
        if (upload_ids_are_equal(chunk->upload_id, job->cache.metadata.list))
            add_chunk_delete(job, batch, chunk);
}
