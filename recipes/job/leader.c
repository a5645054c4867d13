#include "recipes/job/leader.h"

#include <stdlib.h>
#include <sys/param.h>

#include "recipes/job/balancer.h"
#include "recipes/job/state/summary.h"
#include "recipes/job/sync/reads.h"
#include "recipes/job/sync/writes.h"

/* After this long, an unmet `stealer_count` no longer counts as serving the instances that request
 * work, so another instance is asked. */
constexpr int64_t STEAL_RESPONSE_TIMEOUT_MS = 200;
constexpr size_t MAX_ASSIGNMENT_WRITES_PER_BATCH = 256;

/* The plan for one instance. A plan is an array of these, parallel to the summary's `instances`. */
struct directive {
    /* How many unassigned slots it gets. */
    uint32_t add_count;
    /* The new values of these fields of its entry. */
    uint32_t target_count, stealer_count;
    bool is_yield_requested;
};

/* A subset of the summary's instances, as input for the balancer. */
struct candidate_set {
    struct instance_load *loads;
    /* The index of each in the summary. */
    size_t *indexes;
    size_t count;
};

static bool is_eligible(const struct assignment_entry *entry)
{
    return !entry->is_draining;
}

static bool is_requesting_work(const struct assignment_entry *entry)
{
    return !entry->is_draining && entry->steal_state == STEAL_REQUESTS_WORK;
}

static bool can_donate(const struct assignment_entry *entry)
{
    return !entry->is_draining && entry->steal_state == STEAL_HAS_BACKLOG && !entry->stealer_count;
}

static void candidate_set_free(struct candidate_set *candidates)
{
    free(candidates->loads);
    free(candidates->indexes);
}
#define AUTO_CANDIDATE_SET __attribute__((cleanup(candidate_set_free)))

/* Instances with an idle worker come first, and so win the balancer's ties. */
static struct candidate_set select_candidates(const struct instance_summary *summary,
                                              bool (*matches)(const struct assignment_entry *entry))
{
    struct candidate_set candidates = {
        .loads = xcalloc(summary->instance_count, sizeof *candidates.loads),
        .indexes = xcalloc(summary->instance_count, sizeof *candidates.indexes),
    };
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < summary->instance_count; i++) {
            const struct assignment_entry *entry = summary->instances[i].entry;
            if (entry->has_idle_worker != (pass == 0) || !matches(entry))
                continue;
            candidates.loads[candidates.count] =
                (struct instance_load){.load = summary->instances[i].pending_count,
                                       .previous_target = entry->target_count};
            candidates.indexes[candidates.count++] = i;
        }
    }
    return candidates;
}

/* Turns the balancer's targets into directives. */
static void direct_to_targets(const struct candidate_set *candidates, struct directive *plan)
{
    for (size_t i = 0; i < candidates->count; i++) {
        struct instance_load load = candidates->loads[i];
        if (load.target < load.load)
            plan[candidates->indexes[i]].target_count = load.target;
        else
            plan[candidates->indexes[i]].add_count = load.target - load.load;
    }
}

/* For a run with no mark. If an idle worker gets no item, every instance with one is asked to
 * yield.
 */
static void plan_even_split(const struct instance_summary *summary, struct directive *plan)
{
    AUTO_CANDIDATE_SET struct candidate_set eligible = select_candidates(summary, is_eligible);
    balance_evenly(eligible.loads, eligible.count, summary->marks.pending);
    direct_to_targets(&eligible, plan);
    bool has_starved_worker = false;
    for (size_t i = 0; i < eligible.count; i++)
        has_starved_worker |= !eligible.loads[i].target &&
                              summary->instances[eligible.indexes[i]].entry->has_idle_worker;
    for (size_t i = 0; i < eligible.count; i++)
        plan[eligible.indexes[i]].is_yield_requested =
            has_starved_worker && eligible.loads[i].target;
}

/* Finds donors for those of the `stealer_count` instances that no recent directive serves. */
static void plan_work_stealing(struct job *job, const struct instance_summary *summary,
                               uint32_t stealer_count, struct directive *plan)
{
    struct job_leader *leader = &job->leader;
    int64_t now_ms = job_get_time_ms(job);
    for (size_t i = 0; i < summary->instance_count; i++) {
        const struct entry_ref *instance = &summary->instances[i];
        int64_t deadline_ms = instance->cached->directed_ms + STEAL_RESPONSE_TIMEOUT_MS;
        if (instance->entry->stealer_count && now_ms < deadline_ms) {
            stealer_count -= MIN(stealer_count, instance->entry->stealer_count);
            leader->plan_due_ms =
                leader->plan_due_ms ? MIN(leader->plan_due_ms, deadline_ms) : deadline_ms;
        }
    }
    AUTO_CANDIDATE_SET struct candidate_set donors = select_candidates(summary, can_donate);
    balance_stealers(donors.loads, donors.count, stealer_count);
    for (size_t i = 0; i < donors.count; i++)
        plan[donors.indexes[i]].stealer_count = donors.loads[i].target;
}

/* Once a run has marks, owned items move only towards instances that request work. */
static void plan_started_run(struct job *job, const struct instance_summary *summary,
                             uint32_t assignable_count, struct directive *plan)
{
    AUTO_CANDIDATE_SET struct candidate_set stealers =
        select_candidates(summary, is_requesting_work);
    AUTO_CANDIDATE_SET struct candidate_set eligible = select_candidates(summary, is_eligible);
    for (size_t i = 0; i < summary->instance_count; i++)
        plan[i].stealer_count = summary->instances[i].entry->stealer_count;
    if (assignable_count) {
        struct candidate_set *recipients = stealers.count ? &stealers : &eligible;
        balance_extra(recipients->loads, recipients->count, assignable_count);
        direct_to_targets(recipients, plan);
    } else if (stealers.count) {
        plan_work_stealing(job, summary, (uint32_t)stealers.count, plan);
    }
}

/* An item that was removed and listed again may still be claimed under its old slot. So this leaves
 * out the tombstones, which it clears in `summary->unassigned`, and every item that is newer than
 * an assignment that has yet to declare its tombstones. */
static struct slot_set select_assignable_slots(const struct job *job,
                                               struct instance_summary *summary)
{
    const struct item_list *list = job->cache.list;
    struct slot_set slots = {};
    for (const struct cached_assignment *cached = job->cache.assignments; cached;
         cached = cached->hh.next) {
        if (cached->assignment.has_tombstone_overflow)
            return slots;
        for (size_t i = 0; i < cached->assignment.tombstone_count; i++) {
            uint32_t slot = item_list_find_hash(list, cached->assignment.tombstones[i]);
            if (slot != NO_SLOT)
                summary->unassigned[slot / 64] &= ~((uint64_t)1 << slot % 64);
        }
    }
    for (uint32_t word = 0; word * 64 < list->slot_count; word++) {
        for (uint64_t bits = summary->unassigned[word]; bits; bits &= bits - 1) {
            uint32_t slot = word * 64 + (uint32_t)__builtin_ctzll(bits);
            if (list->entries[slot].added_generation <= summary->oldest_generation)
                slot_set_append(&slots, slot, slot + 1);
        }
    }
    return slots;
}

/* Takes the added slots from `assignable_slots`. Returns whether `entry` has changed. */
static bool apply_directive(struct assignment_entry *entry, struct directive directive,
                            struct slot_iterator *assignable_slots)
{
    AUTO_SLOT_SET struct slot_set added_slots = {};
    for (uint32_t i = 0; i < directive.add_count && slot_iterator_next(assignable_slots); i++)
        slot_set_append(&added_slots, assignable_slots->slot, assignable_slots->slot + 1);
    bool has_changed = added_slots.count || entry->target_count != directive.target_count ||
                       entry->stealer_count != directive.stealer_count ||
                       entry->is_yield_requested != directive.is_yield_requested;
    if (added_slots.count) {
        slot_set_add(&entry->slots, &added_slots);
        entry->steal_state = STEAL_HAS_BACKLOG;
    }
    entry->target_count = directive.target_count;
    entry->stealer_count = directive.stealer_count;
    entry->is_yield_requested = directive.is_yield_requested;
    return has_changed;
}

/* Each assignment has its own multi, so that a version conflict on one does not delay the others.
 */
static bool add_directive_writes(struct job *job, struct batch *batch,
                                 const struct instance_summary *summary,
                                 const struct directive *plan,
                                 const struct slot_set *assignable_slots)
{
    struct slot_iterator iterator = {.slots = assignable_slots};
    size_t write_count = 0;
    for (size_t first = 0;
         first < summary->instance_count && write_count < MAX_ASSIGNMENT_WRITES_PER_BATCH;) {
        struct cached_assignment *cached = summary->instances[first].cached;
        assert(summary->instances[first].entry == cached->assignment.entries);
        AUTO_ASSIGNMENT struct assignment assignment = assignment_copy(&cached->assignment);
        bool has_changed = false;
        for (size_t i = 0; i < assignment.entry_count; i++)
            has_changed |= apply_directive(&assignment.entries[i], plan[first + i], &iterator);
        first += assignment.entry_count;
        if (!has_changed)
            continue;
        batch_start_multi_at(add_leader_check(job, batch));
        add_assignment_update(job, batch, cached, &assignment);
        cached->directed_ms = job_get_time_ms(job);
        write_count++;
    }
    return write_count > 0;
}

static bool add_plan_writes(struct job *job, struct batch *batch)
{
    assert(job_is_leader(job));
    AUTO_SUMMARY struct instance_summary summary = summary_create(job);
    AUTO_SLOT_SET struct slot_set assignable_slots = select_assignable_slots(job, &summary);
    AUTO_FREE struct directive *plan = xcalloc(summary.instance_count, sizeof *plan);
    for (size_t i = 0; i < summary.instance_count; i++)
        plan[i].target_count = NO_TARGET_COUNT;
    if (summary.marks.pending == job->cache.list->count)
        plan_even_split(&summary, plan);
    else
        plan_started_run(job, &summary, slot_set_count(&assignable_slots), plan);
    return add_directive_writes(job, batch, &summary, plan, &assignable_slots);
}

static bool plan_if_due(struct job *job, struct batch *batch)
{
    struct job_leader *leader = &job->leader;
    int64_t now_ms = job_get_time_ms(job);
    if (leader->plan_due_ms && leader->plan_due_ms <= now_ms) {
        leader->plan_due_ms = 0;
        job_request_plan(job);
    }
    bool has_writes = false;
    if (leader->plan_sequence && job_cache_is_current(job, REFRESH_OWNERS, leader->plan_sequence)) {
        leader->plan_sequence = 0;
        leader->planned_ms = now_ms;
        has_writes = add_plan_writes(job, batch);
        if (!job_cache_is_current(job, REFRESH_MARKS, LATEST_SEQUENCE))
            job_request_delayed_plan(job);
    }
    if (leader->plan_due_ms)
        object_schedule_at(&job->object, leader->plan_due_ms);
    return has_writes;
}

bool leader_add_writes(struct job *job, struct batch *batch)
{
    if (job->cache.leader_state.invalidated_at == CACHE_INVALID)
        return false;
    bool can_lead = job_has_stored_assignment(job);
    if (can_lead && job_is_leader(job))
        return plan_if_due(job, batch);
    if (can_lead && !job->cache.leader_session)
        add_leader_update(job, batch, job->local.session);
    else if (!can_lead && job_is_leader(job))
        add_leader_update(job, batch, 0);
    else
        return false;
    return true;
}
