#include "recipes/job/assignment_writer.h"

#include <errno.h>

#include "recipes/job/state/instances.h"
#include "recipes/job/state/local_assignment.h"
#include "recipes/job/state/summary.h"
#include "recipes/job/state/work_stealing.h"
#include "recipes/job/sync/membership_writes.h"
#include "recipes/job/sync/reads.h"

unsigned assignment_writer_get_refresh_flags(const struct job *job)
{
    if (!job->local.assignment && !job->local.instances)
        return 0;
    return REFRESH_LOCAL | (job->local.has_rejoining_instances ? REFRESH_ASSIGNMENTS : 0);
}

/* Moves `assignment` to the current list, and updates it from the claims and the instances. */
static void update_entries(struct job *job, struct assignment *assignment)
{
    assignment->generation = job->cache.list->generation;
    assignment->tombstone_count = 0;
    assignment->has_tombstone_overflow = false;
    for (const struct claim *claim = job->local.claims; claim; claim = claim->hh.next)
        if (claim->is_tombstone)
            assignment_add_tombstone(assignment, file_name_hash(claim->file_name));
    for (size_t i = 0; i < assignment->entry_count; i++) {
        struct assignment_entry *entry = &assignment->entries[i];
        struct instance *instance = instance_find_by_entry(job, entry);
        slot_set_free(&entry->removed_slots);
        if (instance)
            stealing_update_entry(instance, entry);
    }
}

/* Only a batch or a schedule records commands, and a service would get no worker for the items that
 * those have marked. */
static bool has_mode_conflict(const struct instance *instance)
{
    enum job_mode remote_mode = job_get_remote_mode(instance->job);
    return (remote_mode != JOB_MODE_NONE && instance->mode != JOB_MODE_NONE &&
            remote_mode != instance->mode) ||
           (instance->mode == JOB_MODE_SERVICE && instance->job->cache.metadata.command_count);
}

/* Returns, and logs, why an instance that has lost its entry cannot have another. */
static struct error validate_rejoin(const struct instance *instance)
{
    const struct object *object = &instance->job->object;
    struct entry_ref remote = job_find_remote_entry(instance->job, instance->name);
    if (remote.entry) {
        runtime_log(object->runtime,
                    "instance %s of job %s cannot join again: %s has taken its name",
                    instance->name, object->name, remote.cached->assignment.host);
        return (struct error){ENODATA, "another mount took the instance's name while "
                                       "this one was cut off; choose another name"};
    }
    if (has_mode_conflict(instance)) {
        runtime_log(object->runtime,
                    "%s instance %s of job %s cannot join again: the job was used in another mode",
                    job_mode_format(instance->mode), instance->name, object->name);
        return (struct error){ENODATA, "the job was used in another mode while this "
                                       "mount was cut off; use a job for each mode"};
    }
    return NO_ERROR;
}

/* A first join was validated by its call. A rejoin is validated here, once every assignment has
 * been read. */
static void add_pending_instances(struct job *job, struct assignment_change *change)
{
    struct job_local *local = &job->local;
    bool can_validate_rejoins =
        local->has_rejoining_instances &&
        job_cache_is_current(job, REFRESH_ASSIGNMENTS, job->cache.batch_sequence - 1);
    local->has_rejoining_instances = false;
    struct instance *instance, *next;
    HASH_ITER (hh, local->instances, instance, next) {
        if (instance->join_state != JOIN_PENDING)
            continue;
        if (!instance->join_call) {
            local->has_rejoining_instances = true;
            if (!can_validate_rejoins)
                continue;
            struct error error = validate_rejoin(instance);
            if (error.code) {
                instance_end(instance, error);
                continue;
            }
        }
        if (!assignment_change_is_full(change))
            assignment_change_add(change, instance);
    }
}

/* In a job with an error, the assignment gets one attempt at deletion after the last instance has
 * ended. If that fails, it remains as garbage. */
static bool delete_assignment_best_effort(struct job *job, struct batch *batch)
{
    if (job->local.instances)
        return false;
    bool is_stored = job_has_stored_assignment(job);
    if (is_stored) {
        AUTO_ASSIGNMENT_CHANGE struct assignment_change change = assignment_change_begin(job);
        assignment_change_remove_ended(job, &change);
        assignment_change_add_writes(job, batch, &change);
    }
    local_assignment_reset(job);
    job->cache.leader_session = 0;
    /* The znode may still name this mount, so its next read must be parsed even if unchanged. */
    job->cache.leader_state.zxid = 0;
    return is_stored;
}

static void process_due_time(struct job *job)
{
    if (job->local.assignment_due_ms > job_get_time_ms(job)) {
        object_schedule_at(&job->object, job->local.assignment_due_ms);
    } else if (job->local.assignment_due_ms) {
        job->local.assignment_due_ms = 0;
        job_mark_assignment_dirty(job);
    }
}

bool assignment_writer_add_writes(struct job *job, struct batch *batch)
{
    struct job_local *local = &job->local;
    if (job->object.error.code)
        return delete_assignment_best_effort(job, batch);
    process_due_time(job);
    if (!local->is_assignment_dirty || (!local->assignment && !local->instances) ||
        !job_cache_is_current(job, REFRESH_LOCAL, CACHE_INVALID))
        return false;

    AUTO_ASSIGNMENT_CHANGE struct assignment_change change = assignment_change_begin(job);
    assignment_change_remove_ended(job, &change);
    update_entries(job, &change.assignment);
    add_pending_instances(job, &change);

    if (!change.assignment.entry_count && !local->assignment->exists) {
        local_assignment_discard(job);
    } else if (local->needs_new_zxid ||
               !assignments_are_equal(&change.assignment, &local->assignment->assignment)) {
        /* The flag stays set, so a write that fails is built again. */
        assignment_change_add_writes(job, batch, &change);
        return true;
    }
    local->is_assignment_dirty = local->has_rejoining_instances;
    process_due_time(job);
    return false;
}
