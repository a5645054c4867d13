#include "recipes/job/sync/reads.h"

#include "recipes/job/format/znodes.h"
#include "recipes/job/sync/gc.h"
#include "recipes/job/sync/replies.h"
#include "recipes/runtime/mount_registry.h"

constexpr size_t MAX_CHUNK_READS_PER_BATCH = 4;

/* One traversal of the required entries. Testing and reading share it, so they cannot disagree. */
struct scan {
    struct job *job;
    uint64_t sequence;
    /* nullptr for a test, which changes nothing in `job`. */
    struct batch *batch;
    bool is_incomplete;
};

/* Returns true if the caller must add the entry's read. A znode whose watch is set is never read,
 * so a watch event that arrives while the read is in flight is for a later change. */
static bool visit_entry(struct scan *scan, struct cache_entry *state)
{
    if (state->invalidated_at == CACHE_VALID || state->invalidated_at > scan->sequence)
        return false;
    scan->is_incomplete = true;
    if (!scan->batch)
        return false;
    state->invalidated_at = CACHE_VALID;
    state->read_sequence = scan->job->cache.batch_sequence;
    return true;
}

static void scan_list(struct scan *scan)
{
    const struct job_cache *cache = &scan->job->cache;
    if (cache->list->generation == cache->metadata.list.generation)
        return;
    scan->is_incomplete = true;
    if (!scan->batch)
        return;
    size_t first = cache->download.length / CHUNK_BYTES;
    for (size_t i = first;
         i < first + MAX_CHUNK_READS_PER_BATCH && i * CHUNK_BYTES < cache->metadata.list_bytes; i++)
        ON_REPLY(batch_get(scan->batch, OP_WATCH, "%s/" LIST_ZNODE "/" PRI_CHUNK, cache->data_path,
                           CHUNK_ARGUMENTS(cache->metadata.list, i)),
                 apply_chunk_reply);
}

static void scan_instances(struct scan *scan, unsigned flags)
{
    struct job_cache *cache = &scan->job->cache;
    struct batch *batch = scan->batch;
    const char *data_path = cache->data_path;
    if (flags & REFRESH_INSTANCE_COUNT && visit_entry(scan, &cache->instance_count_state))
        ON_REPLY(batch_stat(batch, 0, "%s/" NAMES_ZNODE, data_path), apply_instance_count_reply);
    if (flags & REFRESH_ASSIGNMENTS && visit_entry(scan, &cache->assignment_listing_state))
        ON_REPLY(batch_list(batch, OP_WATCH, "%s/" ASSIGNMENTS_ZNODE, data_path),
                 apply_assignment_listing_reply);
    for (struct cached_assignment *cached = cache->assignments; cached; cached = cached->hh.next) {
        bool is_local = cached == scan->job->local.assignment;
        bool is_required = flags & REFRESH_ASSIGNMENTS || (is_local && flags & REFRESH_LOCAL);
        if (is_required && visit_entry(scan, &cached->state))
            ON_REPLY(
                batch_get(batch, OP_WATCH, "%s/" ASSIGNMENTS_ZNODE "/%s", data_path, cached->name),
                apply_assignment_reply);
        if (flags & REFRESH_REPORTS && !is_local && visit_entry(scan, &cached->report_state))
            ON_REPLY(batch_get(batch, OP_WATCH, "%s/" REPORTS_ZNODE "/%s", data_path, cached->name),
                     apply_report_reply);
    }
    if (flags & REFRESH_LOCAL && visit_entry(scan, &cache->leader_state))
        ON_REPLY(batch_get(batch, OP_WATCH, "%s/" LEADER_ZNODE, data_path), apply_leader_reply);
}

static void scan_pages(struct scan *scan, unsigned flags)
{
    const struct job_cache *cache = &scan->job->cache;
    for (uint32_t i = 0; i < cache->page_count && i < cache->metadata.page_count; i++)
        if ((flags & REFRESH_MARKS || cache->pages[i].shard_count) &&
            visit_entry(scan, &cache->pages[i].state))
            ON_REPLY(batch_get(scan->batch, OP_WATCH, "%s/" MARKS_ZNODE "/%" PRIu32,
                               cache->data_path, i),
                     apply_page_reply);
}

/* The metadata comes first, since it determines what the rest means. The mount registry comes last,
 * so that a session that the other znodes name and the registry lacks has expired. */
static void scan_cache(struct scan *scan, unsigned flags)
{
    struct job *job = scan->job;
    struct job_cache *cache = &job->cache;
    if (job->object.error.code)
        return;
    if (visit_entry(scan, &cache->metadata_state))
        ON_REPLY(batch_get(scan->batch, OP_WATCH, "%s", job->object.path), apply_metadata_reply);
    if (!cache->data_path)
        return;
    if (flags & (REFRESH_LIST | REFRESH_LOCAL))
        scan_list(scan);
    scan_instances(scan, flags);
    if (flags & (REFRESH_MARKS | REFRESH_LOCAL))
        scan_pages(scan, flags);
    if (!(flags & REFRESH_WITH_GC))
        return;
    if (visit_entry(scan, &cache->chunks_state))
        ON_REPLY(batch_list(scan->batch, 0, "%s/" LIST_ZNODE, cache->data_path),
                 apply_chunk_listing_reply);
    if (visit_entry(scan, &cache->registry_state))
        ON_REPLY(mount_registry_add_listing(scan->batch), apply_registry_reply);
    scan->is_incomplete |= gc_is_due(job, flags);
}

bool job_cache_is_current(const struct job *job, unsigned refresh_flags, uint64_t sequence)
{
    struct scan scan = {.job = (struct job *)job, .sequence = sequence};
    scan_cache(&scan, refresh_flags);
    return !scan.is_incomplete;
}

void job_cache_add_reads(struct job *job, struct batch *batch, unsigned refresh_flags)
{
    scan_cache(&(struct scan){.job = job, .sequence = LATEST_SEQUENCE, .batch = batch},
               refresh_flags);
}
