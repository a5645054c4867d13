#include "recipes/job/state/summary.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Gives the same order on every mount, and so for every leader. */
static int compare_by_assignment(const void *left_element, const void *right_element)
{
    const struct entry_ref *left = left_element, *right = right_element;
    return left->cached == right->cached
               ? (left->entry > right->entry) - (left->entry < right->entry)
               : strcmp(left->cached->name, right->cached->name);
}

struct instance_summary summary_create(const struct job *job)
{
    const struct job_cache *cache = &job->cache;
    size_t word_count = (size_t)cache->page_count * PAGE_SLOTS / 64;
    struct instance_summary summary = {
        .instances = xcalloc(job_count_instances(job), sizeof *summary.instances),
        .marks = job_count_marks(job),
        .unassigned = xcalloc(word_count, sizeof *summary.unassigned),
        .oldest_generation = cache->list->generation,
    };
    bool is_every_slot_pending = summary.marks.pending == cache->list->slot_count;
    uint32_t assigned_count = 0;
    for (struct cached_assignment *cached = cache->assignments; cached; cached = cached->hh.next) {
        for (size_t i = 0; i < cached->assignment.entry_count; i++) {
            struct assignment_entry *entry = &cached->assignment.entries[i];
            uint32_t pending_count = is_every_slot_pending
                                         ? slot_set_count(&entry->slots)
                                         : bitmap_count(cache->pending, &entry->slots);
            summary.instances[summary.instance_count++] =
                (struct entry_ref){cached, entry, pending_count};
            summary.oldest_generation =
                MIN(summary.oldest_generation, cached->assignment.generation);
            assigned_count += pending_count;
        }
    }
    qsort(summary.instances, summary.instance_count, sizeof *summary.instances,
          compare_by_assignment);
    if (assigned_count == summary.marks.pending)
        return summary;
    if (word_count)
        memcpy(summary.unassigned, cache->pending, word_count * sizeof *summary.unassigned);
    for (size_t i = 0; i < summary.instance_count; i++)
        bitmap_clear(summary.unassigned, &summary.instances[i].entry->slots);
    for (size_t i = 0; i < word_count; i++)
        summary.unassigned_count += (uint32_t)__builtin_popcountll(summary.unassigned[i]);
    return summary;
}

void summary_free(struct instance_summary *summary)
{
    free(summary->instances);
    free(summary->unassigned);
}

bool summary_is_settled(const struct job *job, const struct instance_summary *summary)
{
    uint32_t min_load = UINT32_MAX, max_load = 0;
    bool has_work_request = false, has_backlog = false;
    for (size_t i = 0; i < summary->instance_count; i++) {
        const struct assignment_entry *entry = summary->instances[i].entry;
        uint32_t load = summary->instances[i].pending_count;
        if (entry->stealer_count || load > (entry->is_draining ? 0 : entry->target_count))
            return false;
        if (entry->is_draining)
            continue;
        min_load = MIN(min_load, load);
        max_load = MAX(max_load, load);
        has_work_request |= entry->steal_state == STEAL_REQUESTS_WORK;
        has_backlog |= entry->steal_state == STEAL_HAS_BACKLOG && load;
    }
    const struct item_list *list = job->cache.list;
    bool has_marks = summary->marks.pending < list->count;
    return list->count && summary->instance_count && !summary->unassigned_count &&
           summary->oldest_generation == list->generation &&
           (has_marks ? !(has_work_request && has_backlog) : max_load - min_load <= 1);
}

const struct entry_ref **summary_get_owners(const struct job *job,
                                            const struct instance_summary *summary)
{
    const struct entry_ref **owners = xcalloc(job->cache.list->slot_count, sizeof *owners);
    for (size_t i = 0; i < summary->instance_count; i++)
        FOR_EACH_SLOT (iterator, &summary->instances[i].entry->slots)
            owners[iterator.slot] = &summary->instances[i];
    return owners;
}

size_t job_count_instances(const struct job *job)
{
    size_t count = 0;
    for (const struct cached_assignment *cached = job->cache.assignments; cached;
         cached = cached->hh.next)
        count += cached->assignment.entry_count;
    return count;
}

size_t job_count_remote_instances(const struct job *job)
{
    const struct cached_assignment *local = job->local.assignment;
    return job_count_instances(job) - (local ? local->assignment.entry_count : 0);
}

enum job_mode job_get_remote_mode(const struct job *job)
{
    for (const struct cached_assignment *cached = job->cache.assignments; cached;
         cached = cached->hh.next) {
        if (cached == job->local.assignment)
            continue;
        for (size_t i = 0; i < cached->assignment.entry_count; i++)
            if (cached->assignment.entries[i].mode != JOB_MODE_NONE)
                return cached->assignment.entries[i].mode;
    }
    return JOB_MODE_NONE;
}

struct entry_ref job_find_entry(const struct job *job, const char *instance_name)
{
    for (struct cached_assignment *cached = job->cache.assignments; cached;
         cached = cached->hh.next) {
        struct assignment_entry *entry = assignment_find_entry(&cached->assignment, instance_name);
        if (entry)
            return (struct entry_ref){.cached = cached, .entry = entry};
    }
    return (struct entry_ref){};
}

struct entry_ref job_find_remote_entry(const struct job *job, const char *instance_name)
{
    struct entry_ref match = job_find_entry(job, instance_name);
    return match.cached == job->local.assignment ? (struct entry_ref){} : match;
}

struct entry_ref job_find_slot_owner(const struct job *job, uint32_t slot)
{
    for (struct cached_assignment *cached = job->cache.assignments; cached;
         cached = cached->hh.next) {
        for (size_t i = 0; i < cached->assignment.entry_count; i++) {
            struct assignment_entry *entry = &cached->assignment.entries[i];
            if (slot_set_contains(&entry->slots, slot))
                return (struct entry_ref){.cached = cached, .entry = entry};
        }
    }
    return (struct entry_ref){};
}
