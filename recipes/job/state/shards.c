#include "recipes/job/state/shards.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "recipes/job/state/cache.h"
#include "recipes/job/state/events.h"

static bool is_unclaimed(const struct shard *shard)
{
    return shard->is_granted && !shard->claim;
}

/* The instance's `steal_state` depends on whether its count is 0, once the job has mark pages. */
static void update_unclaimed_count(const struct shard *shard, bool was_unclaimed)
{
    if (is_unclaimed(shard) == was_unclaimed)
        return;
    struct instance *instance = shard->instance;
    uint32_t old_count = instance->unclaimed_count;
    assert(old_count || !was_unclaimed);
    instance->unclaimed_count = was_unclaimed ? old_count - 1 : old_count + 1;
    if ((!old_count || !instance->unclaimed_count) && instance->job->cache.metadata.page_count)
        job_mark_assignment_dirty(instance->job);
}

void shard_set_claim(struct shard *shard, struct claim *claim)
{
    assert(shard->instance && !(claim && shard->claim));
    bool was_unclaimed = is_unclaimed(shard);
    shard->claim = claim;
    update_unclaimed_count(shard, was_unclaimed);
}

static void lose_claim(struct claim *claim)
{
    if (!claim->is_lost)
        emit_claim_event(claim, EVENT_LOST);
    claim->is_lost = true;
}

void claim_detach(struct claim *claim)
{
    if (claim->slot != NO_SLOT)
        shard_set_claim(&claim->instance->job->local.shards[claim->slot], nullptr);
    claim->slot = NO_SLOT;
    claim->is_tombstone = false;
}

/* The token is a zxid that this mount read while it owned the slot. The next owner gets the slot by
 * a later write, so its token is greater, even in a new job of the same name. */
static void grant_shard(struct job *job, uint32_t slot)
{
    struct shard *shard = &job->local.shards[slot];
    assert(!shard->is_granted && shard->token < (uint64_t)job->cache.newest_zxid);
    shard->token = (uint64_t)job->cache.newest_zxid;
    shard->is_granted = true;
    buffer_free(&shard->instance->token_line);
    update_unclaimed_count(shard, false);
    emit_shard_event(shard->instance, EVENT_GRANT, slot);
}

/* `kind` is EVENT_REVOKE or EVENT_LOST. */
static void end_grant(struct job *job, uint32_t slot, enum event_kind kind)
{
    struct shard *shard = &job->local.shards[slot];
    if (!shard->is_granted)
        return;
    shard->is_granted = false;
    update_unclaimed_count(shard, !shard->claim);
    emit_shard_event(shard->instance, kind, slot);
    if (kind == EVENT_LOST && shard->claim && shard->claim->grant_token == shard->token)
        shard->claim->is_lost = true;
}

static void request_grant_update(struct job *job, uint32_t slot)
{
    job->cache.pages[slot / PAGE_SLOTS].needs_grant_update = true;
    object_schedule(&job->object);
}

void shard_revoke_claimed(struct job *job, const struct claim *claim)
{
    assert(claim->slot != NO_SLOT);
    if (job->local.shards[claim->slot].token != claim->grant_token)
        return;
    end_grant(job, claim->slot, EVENT_REVOKE);
    request_grant_update(job, claim->slot);
}

void shard_set_revoking(struct instance *instance, uint32_t slot, bool is_revoking)
{
    struct job *job = instance->job;
    struct shard *shard = &job->local.shards[slot];
    assert(shard->instance == instance);
    if (shard->is_revoking == is_revoking)
        return;
    shard->is_revoking = is_revoking;
    if (is_revoking) {
        instance->revoking_count++;
        end_grant(job, slot, EVENT_REVOKE);
    } else {
        instance->revoking_count--;
        request_grant_update(job, slot);
    }
}

void shards_revoke_all(struct instance *instance)
{
    FOR_EACH_SLOT (iterator, &instance->owned_slots)
        shard_set_revoking(instance, iterator.slot, true);
}

/* The caller updates `owned_slots`. */
static void remove_shard(struct job *job, uint32_t slot, bool is_item_removed)
{
    struct shard *shard = &job->local.shards[slot];
    struct claim *claim = shard->claim;
    assert(shard->instance && job->cache.pages[slot / PAGE_SLOTS].shard_count);
    end_grant(job, slot, claim && !is_item_removed ? EVENT_LOST : EVENT_REVOKE);
    if (claim) {
        if (!is_item_removed)
            lose_claim(claim);
        claim_detach(claim);
        claim->is_tombstone = is_item_removed;
    }
    shard->instance->revoking_count -= shard->is_revoking;
    job->cache.pages[slot / PAGE_SLOTS].shard_count--;
    *shard = (struct shard){};
}

/* The caller updates `instance->owned_slots`. */
static void add_shard(struct instance *instance, uint32_t slot)
{
    struct job *job = instance->job;
    assert(slot < job->cache.list->slot_count);
    /* The slot may have moved from a local instance whose entry is applied later. */
    struct instance *previous_owner = job->local.shards[slot].instance;
    if (previous_owner) {
        remove_shard(job, slot, false);
        buffer_free(&previous_owner->token_line);
        slot_set_remove(
            &previous_owner->owned_slots,
            &(struct slot_set){.ranges = &(struct slot_range){slot, slot + 1}, .count = 1});
    }
    job->local.shards[slot].instance = instance;
    struct cached_page *page = &job->cache.pages[slot / PAGE_SLOTS];
    page->shard_count++;
    page->is_possibly_stale |= page->state.invalidated_at != CACHE_VALID;
    page->needs_grant_update = true;
}

void shards_set_owned(struct instance *instance, const struct slot_set *slots)
{
    if (slot_set_equals(&instance->owned_slots, slots))
        return;
    buffer_free(&instance->token_line);
    AUTO_SLOT_SET struct slot_set added_slots = slot_set_copy(slots);
    slot_set_remove(&added_slots, &instance->owned_slots);
    AUTO_SLOT_SET struct slot_set removed_slots = instance->owned_slots;
    slot_set_remove(&removed_slots, slots);
    instance->owned_slots = slot_set_copy(slots);
    FOR_EACH_SLOT (iterator, &removed_slots)
        remove_shard(instance->job, iterator.slot, false);
    FOR_EACH_SLOT (iterator, &added_slots)
        add_shard(instance, iterator.slot);
}

void shards_apply_list(struct job *job, const struct item_list *list)
{
    struct job_local *local = &job->local;
    if (!local->shards)
        return;
    for (struct instance *instance = local->instances; instance; instance = instance->hh.next) {
        AUTO_SLOT_SET struct slot_set removed_slots = {};
        item_list_filter_removed_slots(list, job->cache.list->generation, &instance->owned_slots,
                                       &removed_slots);
        buffer_free(&instance->token_line);
        FOR_EACH_SLOT (iterator, &removed_slots)
            remove_shard(job, iterator.slot, true);
    }
    uint32_t old_count = job->cache.list->slot_count;
    local->shards = xreallocarray(local->shards, list->slot_count, sizeof *local->shards);
    if (list->slot_count > old_count)
        memset(local->shards + old_count, 0,
               (list->slot_count - old_count) * sizeof *local->shards);
}

void shards_lose_all(struct job *job)
{
    for (struct instance *instance = job->local.instances; instance; instance = instance->hh.next)
        FOR_EACH_SLOT (iterator, &instance->owned_slots)
            end_grant(job, iterator.slot, EVENT_LOST);
    for (struct claim *claim = job->local.claims; claim; claim = claim->hh.next)
        lose_claim(claim);
}

void shards_request_full_update(struct job *job)
{
    for (uint32_t i = 0; i < job->cache.page_count; i++)
        job->cache.pages[i].needs_grant_update = true;
}

static void update_page_grants(struct job *job, uint32_t index, bool can_grant, int64_t now_ms)
{
    const struct job_cache *cache = &job->cache;
    struct cached_page *page = &cache->pages[index];
    bool has_all_marks = cache->metadata_state.invalidated_at == CACHE_VALID &&
                         (index >= cache->metadata.page_count || !page->is_possibly_stale);
    page->needs_grant_update = false;
    uint32_t first = index * PAGE_SLOTS, end = MIN(first + PAGE_SLOTS, cache->list->slot_count);
    for (uint32_t slot = first; slot < end; slot++) {
        struct shard *shard = &job->local.shards[slot];
        if (!shard->instance)
            continue;
        if (!bitmap_contains(cache->pending, slot)) {
            end_grant(job, slot, EVENT_REVOKE);
        } else if (shard->is_granted || shard->is_revoking || !can_grant) {
            continue;
        } else if (has_all_marks && shard->token < (uint64_t)cache->newest_zxid) {
            grant_shard(job, slot);
            shard->instance->granted_ms = now_ms;
            job_schedule_report(job, GRANT_REPORT_DELAY_MS);
        } else {
            page->needs_grant_update = job->local.has_delayed_grants = true;
            job->local.needs_new_zxid |= has_all_marks;
        }
    }
}

void shards_update_grants(struct job *job)
{
    struct job_local *local = &job->local;
    if (!local->shards || job->object.error.code)
        return;
    bool had_delayed_grants = local->has_delayed_grants;
    bool is_cache_incomplete = !job_cache_has_list(job) || local->has_unapplied_assignment ||
                               local->assignment->state.invalidated_at == CACHE_INVALID;
    local->has_delayed_grants = is_cache_incomplete;
    local->needs_new_zxid = false;
    bool can_grant = !is_cache_incomplete && local->has_lease && job_is_lease_valid(job);
    int64_t now_ms = job_get_time_ms(job);
    for (uint32_t i = 0; i < job->cache.page_count; i++) {
        struct cached_page *page = &job->cache.pages[i];
        if (!page->needs_grant_update || !page->shard_count)
            continue;
        /* A marked item's grant ends at once, even while new grants must wait. */
        update_page_grants(job, i, can_grant, now_ms);
        page->needs_grant_update |= is_cache_incomplete;
    }
    /* `needs_new_zxid` stays set while the write is suspended, and must not schedule endlessly. */
    if ((local->needs_new_zxid && !local->is_assignment_dirty) ||
        (had_delayed_grants && !local->has_delayed_grants))
        job_mark_assignment_dirty(job);
}
