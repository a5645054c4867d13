#include "recipes/job/state/mark_counts.h"

#include <string.h>
#include <sys/param.h>

struct mark job_get_mark(const struct job *job, uint32_t slot)
{
    assert(slot / PAGE_SLOTS < job->cache.page_count);
    const struct mark_page *page = job->cache.pages[slot / PAGE_SLOTS].page;
    return page && item_list_is_slot_unchanged(job->cache.list, slot, page->generation)
               ? page->marks[slot % PAGE_SLOTS]
               : (struct mark){};
}

void job_recount_page(struct job *job, uint32_t index)
{
    struct job_cache *cache = &job->cache;
    assert(index < cache->page_count);
    struct cached_page *page = &cache->pages[index];
    page->finished_count = page->failed_count = 0;
    page->oldest_run = UINT64_MAX;
    page->has_failure = false;
    page->needs_grant_update = true;
    uint32_t first = index * PAGE_SLOTS, end = MIN(first + PAGE_SLOTS, cache->list->slot_count);
    memset(&cache->pending[first / 64], 0, PAGE_SLOTS / 8);
    for (uint32_t slot = first; slot < end; slot++) {
        if (!cache->list->entries[slot].added_generation)
            continue;
        struct mark mark = job_get_mark(job, slot);
        page->oldest_run = MIN(page->oldest_run, mark.run);
        page->has_failure |= mark.is_failure;
        if (mark.run < cache->metadata.run)
            cache->pending[slot / 64] |= (uint64_t)1 << slot % 64;
        else if (mark.is_failure)
            page->failed_count++;
        else
            page->finished_count++;
    }
}

struct mark_counts job_count_marks(const struct job *job)
{
    struct mark_counts counts = {};
    for (uint32_t i = 0; i < job->cache.page_count; i++) {
        counts.finished += job->cache.pages[i].finished_count;
        counts.failed += job->cache.pages[i].failed_count;
    }
    assert(counts.finished + counts.failed <= job->cache.list->count);
    counts.pending = job->cache.list->count - counts.finished - counts.failed;
    return counts;
}
