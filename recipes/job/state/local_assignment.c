#include "recipes/job/state/local_assignment.h"

#include <stdio.h>
#include <stdlib.h>

#include "recipes/job/state/cache.h"
#include "recipes/job/state/instances.h"
#include "recipes/job/state/shards.h"
#include "recipes/runtime/mount_registry.h"

void local_assignment_create(struct job *job)
{
    struct job_local *local = &job->local;
    struct runtime *runtime = job->object.runtime;
    assert(!local->assignment && !local->shards);
    AUTO_FREE char *name =
        xasprintf(PRI_SESSION "-%" PRIx64, local->session, runtime_allocate_id(runtime));
    local->assignment = job_cache_add_assignment(job, name);
    local->assignment->state.invalidated_at = CACHE_VALID;
    struct assignment *assignment = &local->assignment->assignment;
    snprintf(assignment->host, sizeof assignment->host, "%s", runtime->host);
    local->shards = xcalloc(job->cache.list->slot_count, sizeof *local->shards);
}

void local_assignment_discard(struct job *job)
{
    struct job_local *local = &job->local;
    shards_lose_all(job);
    for (struct claim *claim = local->claims; claim; claim = claim->hh.next)
        claim_detach(claim);
    for (struct instance *instance = local->instances; instance; instance = instance->hh.next) {
        shards_set_owned(instance, &(struct slot_set){});
        if (instance->join_state == JOIN_REGISTERED) {
            instance->join_state = JOIN_PENDING;
            local->has_rejoining_instances = true;
        }
    }
    if (local->assignment)
        job_cache_remove_assignment(job, local->assignment);
    free(local->shards);
    local->assignment = nullptr;
    local->shards = nullptr;
    /* The ensemble's zxids may have restarted. Writing the next assignment provides a current one.
     */
    job->cache.newest_zxid = 0;
    calls_succeed(&job->pending_leaves);
}

void local_assignment_reset(struct job *job)
{
    if (job->local.assignment)
        cache_entry_invalidate(&job->cache.assignment_listing_state);
    local_assignment_discard(job);
    if (job->local.instances)
        job_mark_assignment_dirty(job);
}

static void apply_entry(struct instance *instance, const struct assignment_entry *entry)
{
    instance->join_state = JOIN_REGISTERED;
    instance->name_conflict_count = 0;
    instance->is_draining = entry->is_draining;
    shards_set_owned(instance, &entry->slots);
    if (instance->is_draining || instance->is_leaving)
        shards_revoke_all(instance);
    instance_complete_join(instance, NO_ERROR);
}

static size_t count_registered_instances(const struct job *job)
{
    size_t count = 0;
    for (const struct instance *instance = job->local.instances; instance;
         instance = instance->hh.next)
        count += instance->join_state == JOIN_REGISTERED;
    return count;
}

static void apply_entries(struct job *job)
{
    const struct assignment *assignment = &job->local.assignment->assignment;
    size_t applied_count = 0;
    for (size_t i = 0; i < assignment->entry_count; i++) {
        struct instance *instance = instance_find_by_entry(job, &assignment->entries[i]);
        if (instance) {
            apply_entry(instance, &assignment->entries[i]);
            applied_count++;
        }
    }
    job->local.has_unapplied_assignment = false;
    job_mark_assignment_dirty(job);
    job_schedule_report(job, GRANT_REPORT_DELAY_MS);
    /* Another client has removed or duplicated an entry. */
    if (applied_count != count_registered_instances(job))
        local_assignment_reset(job);
}

static bool has_entry_of_ended_instance(const struct job *job)
{
    const struct cached_assignment *cached = job->local.assignment;
    for (size_t i = 0; cached && i < cached->assignment.entry_count; i++)
        if (!instance_find_by_entry(job, &cached->assignment.entries[i]))
            return true;
    return false;
}

void local_assignment_apply(struct job *job)
{
    const struct job_local *local = &job->local;
    bool is_usable = !local->assignment || local->assignment->state.invalidated_at != CACHE_INVALID;
    bool has_error = job->object.error.code;
    if (local->assignment && is_usable && local->has_unapplied_assignment &&
        job_cache_has_list(job) && !has_error)
        apply_entries(job);
    if (job->pending_leaves && (has_error || (is_usable && !has_entry_of_ended_instance(job))))
        calls_succeed(&job->pending_leaves);
}
