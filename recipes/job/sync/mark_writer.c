#include "recipes/job/sync/mark_writer.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

#include "recipes/job/format/znodes.h"
#include "recipes/job/state/cache.h"
#include "recipes/job/state/mark_counts.h"
#include "recipes/job/state/shards.h"
#include "recipes/job/sync/dispatch.h"
#include "recipes/job/sync/writes.h"

constexpr uint64_t MAX_PAGE_CREATES_PER_MULTI = 256;
/* Removing a mark can split a line of its page in two. A mark reserves space for that, so that the
 * removal keeps the page's length and passes a byte quota. */
constexpr size_t PAGE_RESERVE_BYTES = 64;

const struct error no_claim_error = {
    ENOLCK, "a mark needs a live claim on this mount; flock the item's shard file first"};

/* A mark for a later run supersedes the requested one. */
static bool is_mark_stored(const struct job *job, uint32_t slot, struct mark requested)
{
    if (job->cache.pages[slot / PAGE_SLOTS].state.invalidated_at == CACHE_INVALID)
        return false;
    struct mark stored = job_get_mark(job, slot);
    return stored.run > requested.run || marks_are_equal(stored, requested);
}

void marks_complete_calls(struct job *job)
{
    struct call *call, *next;
    DL_FOREACH_SAFE (job->pending_marks, call, next) {
        const struct claim *claim = claim_find(job, call->entry_name);
        if (!claim || claim->id != call->handle_id || claim->is_lost) {
            call_complete_with(call, no_claim_error);
        } else if (claim->is_tombstone) {
            /* Removing an item clears its mark, so there is nothing to store. */
            call_succeed(call);
        } else if (is_mark_stored(job, claim->slot, *CALL_STATE(call, struct mark))) {
            /* Even if a new run has begun, so that every piece of work starts with a grant. */
            shard_revoke_claimed(job, claim);
            call_succeed(call);
        }
    }
}

static const struct claim *get_claim(const struct call *call)
{
    const struct claim *claim = claim_find(job_from_call(call), call->entry_name);
    assert(claim && claim->id == call->handle_id && claim->slot != NO_SLOT);
    return claim;
}

bool marks_add_command_write(struct job *job, struct batch *batch)
{
    const struct job_metadata *current = &job->cache.metadata;
    if (!job_cache_has_list(job) || current->command_count == METADATA_MAX_COMMANDS)
        return false;
    for (const struct call *call = job->pending_marks; call; call = call->next) {
        const struct claim *claim = get_claim(call);
        uint64_t command_hash = claim->instance->command_hash;
        if (command_hash && claim->run == current->run &&
            !metadata_has_command(current, command_hash)) {
            struct job_metadata metadata = *current;
            metadata.command_hashes[metadata.command_count++] = command_hash;
            add_metadata_update(job, batch, &metadata);
            return true;
        }
    }
    return false;
}

struct mark_page *marks_copy_page(const struct job *job, uint32_t index)
{
    struct mark_page *page = xcalloc(1, sizeof *page);
    page->generation = job->cache.list->generation;
    if (job->cache.pages[index].page)
        page->unknown_lines = job->cache.pages[index].page->unknown_lines;
    for (uint32_t i = 0; i < PAGE_SLOTS; i++)
        page->marks[i] = job_get_mark(job, index * PAGE_SLOTS + i);
    return page;
}

void marks_add_page_writes(struct job *job, struct batch *batch)
{
    const struct job_cache *cache = &job->cache;
    if (!job->pending_marks || !job_cache_has_list(job))
        return;
    AUTO_FREE struct mark_page **new_pages =
        (struct mark_page **)xcalloc(cache->page_count, sizeof *new_pages);
    const struct call *call;
    DL_FOREACH (job->pending_marks, call) {
        uint32_t slot = get_claim(call)->slot, index = slot / PAGE_SLOTS;
        if (index >= cache->metadata.page_count ||
            cache->pages[index].state.invalidated_at == CACHE_INVALID)
            continue;
        if (!new_pages[index])
            new_pages[index] = marks_copy_page(job, index);
        new_pages[index]->marks[slot % PAGE_SLOTS] = *CALL_STATE(call, struct mark);
    }
    DL_FOREACH (job->pending_marks, call) {
        uint32_t index = get_claim(call)->slot / PAGE_SLOTS;
        if (!new_pages[index])
            continue;
        batch_start_multi_at(add_metadata_check(job, batch));
        struct op *update = add_page_update(job, batch, index, new_pages[index]);
        pad_record(&update->data, update->data.length + PAGE_RESERVE_BYTES);
        add_modification_time_update(job, batch);
        free(new_pages[index]);
        new_pages[index] = nullptr;
    }
}

bool marks_add_page_creates(struct job *job, struct batch *batch)
{
    const struct job_cache *cache = &job->cache;
    uint64_t stored_count = cache->metadata.page_count;
    const struct call *call = job->pending_marks;
    while (call && get_claim(call)->slot / PAGE_SLOTS < stored_count)
        call = call->next;
    if (!call || !job_cache_has_list(job))
        return false;
    struct job_metadata metadata = cache->metadata;
    metadata.page_count = MIN(cache->page_count, stored_count + MAX_PAGE_CREATES_PER_MULTI);
    add_metadata_update(job, batch, &metadata);
    for (uint64_t i = stored_count; i < metadata.page_count; i++)
        ON_REPLY(
            batch_create(batch, 0, nullptr, "%s/" MARKS_ZNODE "/%" PRIu64, cache->data_path, i),
            require_success);
    return true;
}
