#include "recipes/job/ops/membership.h"

#include <errno.h>
#include <string.h>

#include "recipes/job/ops/claims.h"
#include "recipes/job/state/events.h"
#include "recipes/job/state/instances.h"
#include "recipes/job/state/shards.h"
#include "recipes/job/state/summary.h"
#include "recipes/job/sync/mark_writer.h"

static void apply_lease(struct job *job)
{
    struct job_local *local = &job->local;
    bool had_lease = local->has_lease;
    local->has_lease = job_is_lease_valid(job);
    if (had_lease && !local->has_lease)
        shards_lose_all(job);
    /* Workers that are stopping because the lease is invalid still depend on its deadline. */
    int64_t deadline_ms = lease_get_deadline(job->object.runtime->lease);
    bool needs_event = local->has_lease || (deadline_ms && deadline_ms < local->lease_deadline_ms);
    local->lease_deadline_ms = deadline_ms;
    if (needs_event)
        for (struct instance *instance = local->instances; instance; instance = instance->hh.next)
            emit_lease_event(instance);
    if (had_lease != local->has_lease) {
        shards_request_full_update(job);
        claims_retry_waiters(job);
        marks_complete_calls(job);
        job_mark_assignment_dirty(job);
    }
}

static void on_lease_change(struct lease_listener *listener)
{
    apply_lease(CONTAINER_OF(listener, struct job, local.lease_listener));
}

struct instance *join_begin(struct call *call, const char *name)
{
    struct job *job = job_from_call(call);
    struct runtime *runtime = job->object.runtime;
    if (call_fail_on_error(call, runtime->is_stopping ? shutdown_error : validate_name(name)))
        return nullptr;
    if (instance_find(job, name)) {
        call_fail(call, EEXIST, "an instance on this mount has that name; choose another");
        return nullptr;
    }
    size_t length = strlen(name);
    struct instance *instance = xcalloc(1, sizeof *instance + length + 1);
    memcpy(instance->name, name, length + 1);
    instance->job = job;
    instance->join_call = call;
    instance->membership = call->handle_id = runtime_allocate_id(runtime);
    HASH_ADD_KEYPTR(hh, job->local.instances, instance->name, length, instance);
    call->on_cancel = join_cancel;

    /* Before any request, so that the lease is confirmed by the time the instance is registered. */
    job->local.lease_listener.on_change = on_lease_change;
    lease_subscribe(runtime->lease, &job->local.lease_listener);
    if (!job->local.has_lease)
        apply_lease(job);
    return instance;
}

struct instance *join_get_instance(const struct call *call)
{
    struct instance *instance = instance_find_by_membership(job_from_call(call), call->handle_id);
    assert(instance && instance->join_call == call);
    return instance;
}

void join_cancel(struct call *call)
{
    struct instance *instance = join_get_instance(call);
    instance->join_call = nullptr;
    instance_end(instance, instance_left_error);
}

static size_t count_pending_instances(const struct job *job)
{
    size_t count = 0;
    for (const struct instance *instance = job->local.instances; instance;
         instance = instance->hh.next)
        count += instance->join_state == JOIN_PENDING;
    return count;
}

bool join_fail_if_job_unavailable(struct call *call)
{
    if (call->object->exists && !call->object->error.code)
        return false;
    join_cancel(call);
    return call_fail_if_unavailable(call);
}

bool join_fail_if_not_admissible(struct call *call)
{
    const struct job *job = job_from_call(call);
    struct instance *instance = join_get_instance(call);
    struct entry_ref remote = job_find_remote_entry(job, instance->name);
    if (!remote.entry &&
        job_count_instances(job) + count_pending_instances(job) < JOB_MAX_INSTANCES)
        return false;
    if (call_retry_if_recent(call))
        return true;
    if (remote.entry) {
        AUTO_FREE char *message =
            xasprintf("an instance on %s has that name; choose another, or wait until it has left",
                      remote.cached->assignment.host);
        instance_end(instance, (struct error){EEXIST, message});
    } else {
        instance_end(instance, instance_limit_error);
    }
    return true;
}

/* The assignments are read only if the count is at the limit, or after a conflict on the name. */
static void validate_join(struct call *call)
{
    struct job *job = job_from_call(call);
    bool has_assignments = call->refresh_flags & REFRESH_ASSIGNMENTS;
    if (join_fail_if_job_unavailable(call) ||
        (has_assignments && join_fail_if_not_admissible(call)))
        return;
    if (has_assignments ||
        job->cache.instance_count + count_pending_instances(job) < JOB_MAX_INSTANCES) {
        join_get_instance(call)->join_state = JOIN_PENDING;
        job_mark_assignment_dirty(job);
    } else {
        /* The count may include instances of expired mounts, which this refresh deletes. */
        call_refresh_then(call, REFRESH_ASSIGNMENTS, validate_join);
    }
}

void job_join(struct call *call)
{
    if (join_begin(call, call->instance_name))
        call_refresh_then(call, REFRESH_INSTANCE_COUNT, validate_join);
}

static void reject_nonlocal_leave(struct call *call)
{
    struct entry_ref remote = job_find_remote_entry(job_from_call(call), call->instance_name);
    if (remote.entry)
        call_fail(call, EPERM,
                  "only its own mount, on %s, can remove it; create its .drain instead",
                  remote.cached->assignment.host);
    else
        call_complete(call, ENOENT);
}

void job_leave(struct call *call)
{
    struct job *job = job_from_call(call);
    struct instance *instance = instance_find_joined(job, call->instance_name);
    if (!instance) {
        call_refresh_then(call, REFRESH_REQUIRE_EXISTS | REFRESH_ASSIGNMENTS,
                          reject_nonlocal_leave);
    } else if (instance->claim_count) {
        call_fail(call, EBUSY, "a shard of the instance is claimed; stop its worker first");
    } else {
        instance_end(instance, instance_left_error);
        call_enqueue(call, &job->pending_leaves);
        if (!job->object.runtime->is_connected)
            calls_succeed(&job->pending_leaves);
        claims_retry_waiters(job);
    }
}
