#include "recipes/job/state/state.h"

#include <errno.h>

/* Marks alone cause at most one plan in this interval. */
constexpr int64_t PLAN_INTERVAL_MS = 50;

const struct error corrupt_job_error = {
    EBADMSG, "the job's znodes are corrupt or were not made by coordfs; remove it with rmdir"};

static_assert(JOB_MAX_INSTANCES == 1000, "instance_limit_error states this limit");
const struct error instance_limit_error = {
    ENOSPC, "the limit for a job is 1000 instances; remove some, or use another job"};

int64_t job_get_time_ms(const struct job *job)
{
    return object_get_time_ms(&job->object);
}

bool job_is_leader(const struct job *job)
{
    return job->cache.leader_session && job->cache.leader_session == job->object.runtime->session;
}

bool job_has_stored_assignment(const struct job *job)
{
    return job->local.assignment && job->local.assignment->exists;
}

bool job_is_lease_valid(const struct job *job)
{
    return lease_is_valid(job->object.runtime->lease);
}

struct instance *instance_find(const struct job *job, const char *name)
{
    struct instance *instance;
    HASH_FIND_STR(job->local.instances, name, instance);
    return instance;
}

struct instance *instance_find_joined(const struct job *job, const char *name)
{
    struct instance *instance = instance_find(job, name);
    return instance && !instance->join_call ? instance : nullptr;
}

struct instance *instance_find_by_membership(const struct job *job, uint64_t membership)
{
    struct instance *instance = job->local.instances;
    while (instance && instance->membership != membership)
        instance = instance->hh.next;
    return instance;
}

struct instance *instance_find_by_entry(const struct job *job, const struct assignment_entry *entry)
{
    struct instance *instance = instance_find(job, entry->name);
    return instance && instance->membership == entry->membership ? instance : nullptr;
}

struct claim *claim_find(const struct job *job, const char *file_name)
{
    struct claim *claim;
    HASH_FIND_STR(job->local.claims, file_name, claim);
    return claim;
}

void job_mark_assignment_dirty(struct job *job)
{
    job->local.is_assignment_dirty = true;
    object_schedule(&job->object);
}

void job_update_idle_workers(struct job *job)
{
    if (job->local.instances)
        job_mark_assignment_dirty(job);
}

void instance_record_worker_activity(struct instance *instance)
{
    if (instance->is_backing_off)
        job_mark_assignment_dirty(instance->job);
    instance->is_backing_off = false;
    instance->steal_count = 0;
}

void job_schedule_report(struct job *job, int64_t delay_ms)
{
    struct job_local *local = &job->local;
    int64_t due_ms = job_get_time_ms(job) + delay_ms;
    if (local->assignment && (!local->report_due_ms || due_ms < local->report_due_ms)) {
        local->report_due_ms = due_ms;
        object_schedule_at(&job->object, due_ms);
    }
}

void job_request_plan(struct job *job)
{
    if (!job_is_leader(job)) {
        job->leader.plan_sequence = 0;
    } else if (!job->leader.plan_sequence) {
        job->leader.plan_sequence = job->cache.batch_sequence;
        object_schedule(&job->object);
    }
}

void job_request_delayed_plan(struct job *job)
{
    if (!job_is_leader(job))
        return;
    job->leader.plan_due_ms = job->leader.planned_ms + PLAN_INTERVAL_MS;
    object_schedule_at(&job->object, job->leader.plan_due_ms);
}

void job_request_chunk_gc(struct job *job)
{
    job->gc.needs_chunk_gc = true;
    job->cache.chunks_state.invalidated_at = CACHE_INVALID;
    object_schedule(&job->object);
}
