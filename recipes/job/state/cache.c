#include "recipes/job/state/cache.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

#include "recipes/base/fields.h"
#include "recipes/job/format/znodes.h"
#include "recipes/runtime/mount_registry.h"

void cache_entry_invalidate(struct cache_entry *state)
{
    state->invalidated_at = CACHE_INVALID;
}

void cache_entry_mark_changed(const struct job *job, struct cache_entry *state)
{
    if (state->invalidated_at == CACHE_VALID)
        state->invalidated_at = job->cache.batch_sequence;
}

/* Returns the rest of `string` after `prefix`, or nullptr if it does not begin with that. */
static const char *strip_prefix(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0 ? string + strlen(prefix) : nullptr;
}

/* `path` is relative to the data znode, and begins with a slash. */
static void mark_data_znode_changed(struct job *job, const char *path)
{
    struct job_cache *cache = &job->cache;
    const char *assignment_name = strip_prefix(path, "/" ASSIGNMENTS_ZNODE "/");
    const char *report_name = strip_prefix(path, "/" REPORTS_ZNODE "/");
    const char *page_name = strip_prefix(path, "/" MARKS_ZNODE "/");
    uint64_t index;
    if (assignment_name || report_name) {
        struct cached_assignment *cached =
            job_cache_find_assignment(job, assignment_name ? assignment_name : report_name);
        if (cached)
            cache_entry_mark_changed(job, assignment_name ? &cached->state : &cached->report_state);
    } else if (page_name && parse_decimal(page_name, &index) && index < cache->page_count) {
        job_request_delayed_plan(job);
        cache_entry_mark_changed(job, &cache->pages[index].state);
    } else if (strcmp(path, "/" ASSIGNMENTS_ZNODE) == 0) {
        cache_entry_mark_changed(job, &cache->assignment_listing_state);
    } else if (strcmp(path, "/" LEADER_ZNODE) == 0) {
        cache_entry_mark_changed(job, &cache->leader_state);
    }
}

void job_cache_on_watch_event(struct job *job, const char *relative_path)
{
    if (!*relative_path) {
        cache_entry_mark_changed(job, &job->cache.metadata_state);
    } else if (job->cache.data_path) {
        const char *data_znode = job->cache.data_path + strlen(job->object.path) + 1;
        const char *path = strip_prefix(relative_path, data_znode);
        if (path)
            mark_data_znode_changed(job, path);
    }
}

static void invalidate_entry(struct cache_entry *state, bool forces_parse)
{
    cache_entry_invalidate(state);
    if (forces_parse)
        state->zxid = 0;
}

void job_cache_invalidate(struct job *job, bool forces_parse)
{
    struct job_cache *cache = &job->cache;
    struct cache_entry *states[] = {
        &cache->metadata_state, &cache->instance_count_state, &cache->assignment_listing_state,
        &cache->leader_state,   &cache->chunks_state,         &cache->registry_state};
    for (size_t i = 0; i < COUNT_OF(states); i++)
        invalidate_entry(states[i], forces_parse);
    for (struct cached_assignment *cached = cache->assignments; cached; cached = cached->hh.next) {
        invalidate_entry(&cached->state, forces_parse);
        invalidate_entry(&cached->report_state, forces_parse);
    }
    for (uint32_t i = 0; i < cache->page_count; i++) {
        invalidate_entry(&cache->pages[i].state, forces_parse);
        cache->pages[i].is_possibly_stale = cache->pages[i].needs_grant_update = true;
    }
    job_request_plan(job);
}

void job_cache_clear(struct job *job)
{
    struct job_cache *cache = &job->cache;
    assert(!job->local.assignment);
    while (cache->assignments)
        job_cache_remove_assignment(job, cache->assignments);
    while (cache->page_count)
        job_cache_clear_page(&cache->pages[--cache->page_count]);
    free(cache->pages);
    free(cache->pending);
    free(cache->data_path);
    cache->pages = nullptr;
    cache->pending = nullptr;
    cache->data_path = nullptr;
    item_list_free(cache->list);
    cache->list = item_list_create_empty();
    buffer_free(&cache->download);
    job_cache_clear_chunks(job);
    metadata_free(&cache->metadata);
    cache->metadata = (struct job_metadata){};
    cache->leader_session = 0;
    cache->is_possibly_corrupt = false;
    cache->batch_sequence = MAX(cache->batch_sequence, CACHE_INVALID + 1);
    job_cache_invalidate(job, true);
}

bool job_cache_has_list(const struct job *job)
{
    const struct job_cache *cache = &job->cache;
    return cache->data_path && cache->metadata_state.invalidated_at != CACHE_INVALID &&
           cache->list->generation == cache->metadata.list.generation;
}

struct cached_assignment *job_cache_find_assignment(const struct job *job, const char *name)
{
    struct cached_assignment *cached;
    HASH_FIND_STR(job->cache.assignments, name, cached);
    return cached;
}

struct cached_assignment *job_cache_add_assignment(struct job *job, const char *name)
{
    uint64_t session_and_id[2];
    if (!parse_dashed(name, session_and_id, COUNT_OF(session_and_id)))
        return nullptr;
    size_t length = strlen(name);
    struct cached_assignment *cached = xcalloc(1, sizeof *cached + length + 1);
    memcpy(cached->name, name, length + 1);
    cached->session = session_and_id[0];
    cache_entry_invalidate(&cached->state);
    cache_entry_invalidate(&cached->report_state);
    HASH_ADD_KEYPTR(hh, job->cache.assignments, cached->name, length, cached);
    return cached;
}

void job_cache_remove_assignment(struct job *job, struct cached_assignment *cached)
{
    HASH_DEL(job->cache.assignments, cached);
    assignment_free(&cached->assignment);
    report_free(&cached->report);
    free(cached);
    job_request_plan(job);
}

void job_cache_clear_page(struct cached_page *page)
{
    if (page->page)
        mark_page_free(page->page);
    free(page->page);
    *page = (struct cached_page){.state.invalidated_at = CACHE_INVALID,
                                 .shard_count = page->shard_count,
                                 .is_possibly_stale = true};
}

void job_cache_resize_pages(struct job *job)
{
    struct job_cache *cache = &job->cache;
    uint32_t page_count = count_mark_pages(cache->list->slot_count);
    while (cache->page_count > page_count)
        job_cache_clear_page(&cache->pages[--cache->page_count]);
    cache->pages = xreallocarray(cache->pages, page_count, sizeof *cache->pages);
    for (; cache->page_count < page_count; cache->page_count++) {
        cache->pages[cache->page_count] = (struct cached_page){};
        job_cache_clear_page(&cache->pages[cache->page_count]);
    }
    cache->pending = xreallocarray(cache->pending, page_count, PAGE_SLOTS / 8);
}

void job_cache_clear_chunks(struct job *job)
{
    struct chunk *chunk, *next;
    LL_FOREACH_SAFE (job->cache.chunks, chunk, next) {
        free(chunk->name);
        free(chunk);
    }
    job->cache.chunks = nullptr;
}

void job_cache_mark_dead_sessions(struct job *job)
{
    struct job_cache *cache = &job->cache;
    const struct runtime *runtime = job->object.runtime;
    cache->registry_state.invalidated_at = CACHE_VALID;
    /* An assignment of this session that is not the local one is one that this mount discarded. */
    for (struct cached_assignment *cached = cache->assignments; cached; cached = cached->hh.next)
        cached->is_dead = cached != job->local.assignment &&
                          (cached->session == runtime->session ||
                           !mount_registry_is_alive(runtime->registry, cached->session));
    for (struct chunk *chunk = cache->chunks; chunk; chunk = chunk->next)
        chunk->is_orphaned = !mount_registry_is_alive(runtime->registry, chunk->upload_id.session);
    if (!job_is_leader(job) && !mount_registry_is_alive(runtime->registry, cache->leader_session))
        cache->leader_session = 0;
}
