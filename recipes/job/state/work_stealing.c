#include "recipes/job/state/work_stealing.h"

#include <sys/param.h>

#include "recipes/job/state/shards.h"

/* The time that an instance has, after a grant, before its last unclaimed shard can be stolen. */
constexpr int64_t CLAIM_TIMEOUT_MS = 50;
/* The same before a run's first mark, when shards move only as an exception. */
constexpr int64_t FIRST_CLAIM_TIMEOUT_MS = 1000;
constexpr int64_t INITIAL_BACKOFF_MS = 1000;
constexpr unsigned MAX_BACKOFF_EXPONENT = 16;

/* Nothing else distinguishes a batch with no mark yet from a job whose workers never exit. */
static bool is_batch(const struct job *job)
{
    return job->done_waiters || job->cache.metadata.run > 1;
}

static void update_again_at(struct job *job, int64_t due_ms)
{
    struct job_local *local = &job->local;
    local->assignment_due_ms =
        local->assignment_due_ms ? MIN(local->assignment_due_ms, due_ms) : due_ms;
}

/* Revokes up to `count` pending shards, either claimed or unclaimed ones, and returns the
 * shortfall. It starts at the highest slot, since workers start at the lowest. */
static uint32_t revoke_shards(struct instance *instance, uint32_t count, bool selects_claimed)
{
    const struct job *job = instance->job;
    for (size_t i = instance->owned_slots.count; count && i--;) {
        struct slot_range range = instance->owned_slots.ranges[i];
        for (uint32_t slot = range.end; count && slot-- > range.first;) {
            const struct shard *shard = &job->local.shards[slot];
            if (bitmap_contains(job->cache.pending, slot) && !shard->is_revoking &&
                (shard->claim != nullptr) == selects_claimed) {
                shard_set_revoking(instance, slot, true);
                count--;
            }
        }
    }
    return count;
}

static void apply_target_count(struct instance *instance, uint32_t target_count)
{
    const struct job *job = instance->job;
    uint32_t kept_count = bitmap_count(job->cache.pending, &instance->owned_slots);
    if (instance->revoking_count)
        FOR_EACH_SLOT (iterator, &instance->owned_slots)
            kept_count -= bitmap_contains(job->cache.pending, iterator.slot) &&
                          job->local.shards[iterator.slot].is_revoking;
    if (kept_count > target_count) {
        uint32_t shortfall = revoke_shards(instance, kept_count - target_count, false);
        revoke_shards(instance, shortfall, true);
        return;
    }
    /* The leader has raised the target, so revoked shards that are still claimed can stay. */
    FOR_EACH_SLOT (iterator, &instance->owned_slots) {
        const struct shard *shard = &job->local.shards[iterator.slot];
        if (kept_count < target_count && shard->is_revoking && shard->claim &&
            bitmap_contains(job->cache.pending, iterator.slot)) {
            shard_set_revoking(instance, iterator.slot, false);
            kept_count++;
        }
    }
}

static void start_backoff(struct instance *instance, int64_t now_ms)
{
    unsigned exponent = MIN(instance->steal_count, MAX_BACKOFF_EXPONENT);
    bool may_have_worker = instance->claimed_run || instance->streams;
    instance->is_backing_off = true;
    instance->steal_count++;
    instance->backoff_until_ms = may_have_worker && !instance->claim_count
                                     ? now_ms + (INITIAL_BACKOFF_MS << exponent)
                                     : NO_DEADLINE;
}

/* Revokes the stealers' part of the unclaimed shards. Returns false if that must wait. */
static bool split_backlog(struct instance *instance, uint32_t stealer_count)
{
    uint32_t backlog = instance->unclaimed_count;
    uint32_t revoke_count = backlog - backlog / (stealer_count + 1);
    int64_t now_ms = job_get_time_ms(instance->job);
    int64_t stealable_at_ms = instance->granted_ms + CLAIM_TIMEOUT_MS;
    if (backlog && revoke_count == backlog) {
        if (now_ms >= stealable_at_ms) {
            start_backoff(instance, now_ms);
        } else if (--revoke_count == 0) {
            update_again_at(instance->job, stealable_at_ms);
            return false;
        }
    }
    revoke_shards(instance, revoke_count, false);
    return true;
}

/* Revokes all unclaimed shards, unless the instance has claimed in this run. */
static void yield_shards(struct instance *instance)
{
    struct job *job = instance->job;
    if (!instance->unclaimed_count || instance->claimed_run == job->cache.metadata.run)
        return;
    int64_t now_ms = job_get_time_ms(job);
    int64_t stealable_at_ms = instance->granted_ms + FIRST_CLAIM_TIMEOUT_MS;
    if (now_ms < stealable_at_ms) {
        update_again_at(job, stealable_at_ms);
        return;
    }
    start_backoff(instance, now_ms);
    revoke_shards(instance, instance->unclaimed_count, false);
}

static struct slot_set get_releasable_slots(const struct instance *instance)
{
    struct slot_set slots = {};
    if (!instance->revoking_count)
        return slots;
    FOR_EACH_SLOT (iterator, &instance->owned_slots) {
        const struct shard *shard = &instance->job->local.shards[iterator.slot];
        if (shard->is_revoking && !shard->claim)
            slot_set_append(&slots, iterator.slot, iterator.slot + 1);
    }
    return slots;
}

static void update_work_request(const struct instance *instance, struct assignment_entry *entry)
{
    struct job *job = instance->job;
    bool is_in_backoff =
        instance->is_backing_off && instance->backoff_until_ms > job_get_time_ms(job);
    bool can_request_work = !is_in_backoff && job->local.has_lease;
    bool has_no_backlog = job->cache.metadata.page_count && !instance->unclaimed_count;
    bool has_batch_worker = instance->streams && is_batch(job);

    /* While grants are delayed, `unclaimed_count` understates the backlog. */
    bool is_backlog_known = !job->local.has_delayed_grants;
    if (is_backlog_known && has_no_backlog)
        entry->steal_state = can_request_work ? STEAL_REQUESTS_WORK : STEAL_IDLE;
    else if (is_backlog_known)
        entry->steal_state = STEAL_HAS_BACKLOG;
    entry->has_idle_worker = has_batch_worker && can_request_work;

    if (is_in_backoff && instance->backoff_until_ms != NO_DEADLINE &&
        ((is_backlog_known && has_no_backlog) || has_batch_worker))
        update_again_at(job, instance->backoff_until_ms);
}

void stealing_update_entry(struct instance *instance, struct assignment_entry *entry)
{
    assert(entry->membership == instance->membership);
    entry->is_draining |= instance->is_leaving;
    if (!entry->is_draining && (entry->target_count != NO_TARGET_COUNT || instance->revoking_count))
        apply_target_count(instance, entry->target_count);
    if (entry->is_yield_requested)
        yield_shards(instance);
    /* Shards that are releasable already count as the stealers' part: the backlog may have been
     * split for an earlier write, which failed. */
    AUTO_SLOT_SET struct slot_set releasable = get_releasable_slots(instance);
    if (entry->stealer_count &&
        (releasable.count || split_backlog(instance, entry->stealer_count))) {
        entry->stealer_count = 0;
        slot_set_free(&releasable);
        releasable = get_releasable_slots(instance);
    }
    slot_set_remove(&entry->slots, &releasable);
    if (entry->target_count != NO_TARGET_COUNT &&
        bitmap_count(instance->job->cache.pending, &entry->slots) <= entry->target_count)
        entry->target_count = NO_TARGET_COUNT;
    update_work_request(instance, entry);
}
