#include "recipes/job/state/reports.h"

#include <stdlib.h>
#include <string.h>

#include "recipes/base/fields.h"

static int compare_slots(const void *left_element, const void *right_element)
{
    uint32_t left = *(const uint32_t *)left_element, right = *(const uint32_t *)right_element;
    return (left > right) - (left < right);
}

static void add_local_claims(const struct job *job, struct status_report *report)
{
    AUTO_FREE uint32_t *slots = xcalloc(HASH_COUNT(job->local.claims), sizeof *slots);
    size_t count = 0;
    for (const struct claim *claim = job->local.claims; claim; claim = claim->hh.next)
        if (claim->slot != NO_SLOT)
            slots[count++] = claim->slot;
    qsort(slots, count, sizeof *slots, compare_slots);
    for (size_t i = 0; i < count; i++) {
        slot_set_append(&report->claimed_slots, slots[i], slots[i] + 1);
        if (job->local.shards[slots[i]].is_revoking)
            slot_set_append(&report->revoking_slots, slots[i], slots[i] + 1);
    }
}

/* Run-length encoded, since most of an instance's shards were granted together. */
static void format_token_line(const struct instance *instance, struct byte_buffer *line)
{
    const struct shard *shards = instance->job->local.shards;
    uint64_t token = 0;
    uint32_t count = 0;
    FOR_EACH_SLOT (iterator, &instance->owned_slots) {
        if (count && shards[iterator.slot].token != token) {
            buffer_printf(line, "%" PRIu64 "*%" PRIu32 " ", token, count);
            count = 0;
        }
        token = shards[iterator.slot].token;
        count++;
    }
    buffer_printf(line, "%" PRIu64 "*%" PRIu32, token, count);
}

struct status_report reports_build_local(const struct job *job)
{
    const struct cached_assignment *cached = job->local.assignment;
    assert(cached);
    struct status_report report = {.assignment_zxid = cached->state.zxid,
                                   .generation = job->cache.list->generation};
    add_local_claims(job, &report);
    for (size_t i = 0; i < cached->assignment.entry_count; i++) {
        struct instance *instance = instance_find_by_entry(job, &cached->assignment.entries[i]);
        if (instance && !instance->token_line.length)
            format_token_line(instance, &instance->token_line);
        buffer_append_line(&report.token_lines, instance ? instance->token_line.bytes : "");
    }
    return report;
}

static bool has_current_report(const struct job *job, const struct cached_assignment *cached)
{
    const struct status_report *report = &cached->report;
    return cached == job->local.assignment ||
           (report->assignment_zxid && report->assignment_zxid == cached->state.zxid &&
            report->generation == job->cache.list->generation);
}

bool reports_are_current(const struct job *job)
{
    for (const struct cached_assignment *cached = job->cache.assignments; cached;
         cached = cached->hh.next)
        if (!has_current_report(job, cached))
            return false;
    return true;
}

/* Leaves out the slots whose items have been removed since the report was written. */
static struct slot_set get_claimed_slots(const struct job *job, const struct status_report *report)
{
    struct slot_set slots = slot_set_copy(&report->claimed_slots);
    AUTO_SLOT_SET struct slot_set removed_slots = {};
    item_list_filter_removed_slots(job->cache.list, report->generation, &slots, &removed_slots);
    return slots;
}

static void set_tokens(const struct assignment *assignment, const struct status_report *report,
                       struct shard_status *statuses)
{
    AUTO_FREE char *storage = xstrdup(buffer_get_string(&report->token_lines));
    char *lines = storage;
    for (size_t i = 0; lines && i < assignment->entry_count; i++) {
        char *cursor = strsep(&lines, "\n");
        struct slot_iterator iterator = {.slots = &assignment->entries[i].slots};
        uint64_t token, count;
        while (cursor && parse_decimal(strsep(&cursor, "*"), &token) && cursor &&
               parse_decimal(strsep(&cursor, " "), &count))
            for (; count && slot_iterator_next(&iterator); count--)
                statuses[iterator.slot].token = token;
    }
}

struct shard_status *reports_get_statuses(const struct job *job,
                                          const struct entry_ref *const *owners)
{
    struct shard_status *statuses = xcalloc(job->cache.list->slot_count, sizeof *statuses);
    AUTO_REPORT struct status_report local_report =
        job->local.assignment ? reports_build_local(job) : (struct status_report){};
    for (const struct cached_assignment *cached = job->cache.assignments; cached;
         cached = cached->hh.next) {
        const struct status_report *report =
            cached == job->local.assignment ? &local_report : &cached->report;
        if (has_current_report(job, cached))
            set_tokens(&cached->assignment, report, statuses);
        AUTO_SLOT_SET struct slot_set claimed_slots = get_claimed_slots(job, report);
        FOR_EACH_SLOT (iterator, &claimed_slots) {
            uint32_t slot = iterator.slot;
            if (owners[slot] && owners[slot]->cached == cached) {
                statuses[slot].is_claimed = true;
                statuses[slot].is_revoking = slot_set_contains(&report->revoking_slots, slot);
            }
        }
    }
    return statuses;
}

uint32_t reports_count_running(const struct job *job)
{
    uint32_t count = 0;
    for (const struct claim *claim = job->local.claims; claim; claim = claim->hh.next)
        count += claim->slot != NO_SLOT && bitmap_contains(job->cache.pending, claim->slot);
    for (const struct cached_assignment *cached = job->cache.assignments; cached;
         cached = cached->hh.next) {
        if (cached == job->local.assignment)
            continue;
        AUTO_SLOT_SET struct slot_set claimed_slots = get_claimed_slots(job, &cached->report);
        count += bitmap_count(job->cache.pending, &claimed_slots);
    }
    return count;
}
