#include "recipes/job/ops/drain.h"

#include <errno.h>

#include "recipes/job/state/summary.h"
#include "recipes/job/sync/dispatch.h"
#include "recipes/job/sync/writes.h"

struct drain_update {
    bool is_draining;
};

static void complete_drain_lookup(struct call *call)
{
    const struct assignment_entry *entry =
        job_find_entry(job_from_call(call), call->instance_name).entry;
    call_complete(call, entry && entry->is_draining ? 0 : ENOENT);
}

void job_find_drain(struct call *call)
{
    const struct instance *instance =
        instance_find_joined(job_from_call(call), call->instance_name);
    if (instance && !call->object->runtime->is_connected)
        call_complete(call, instance->is_draining ? 0 : ENOENT);
    else
        call_refresh_then(call,
                          REFRESH_REQUIRE_EXISTS | (instance ? REFRESH_LOCAL : REFRESH_ASSIGNMENTS),
                          complete_drain_lookup);
}

static void write_drain_flag(struct call *call)
{
    struct job *job = job_from_call(call);
    bool is_draining = CALL_STATE(call, struct drain_update)->is_draining;
    struct entry_ref target = job_find_entry(job, call->instance_name);
    if (!target.entry) {
        call_fail(call, ENOENT, "the job has no such instance; check the name");
    } else if (target.entry->is_draining != is_draining) {
        AUTO_ASSIGNMENT struct assignment assignment = assignment_copy(&target.cached->assignment);
        assignment_find_entry(&assignment, call->instance_name)->is_draining = is_draining;
        add_assignment_update(job, call_begin_write(call, apply_writes_and_succeed), target.cached,
                              &assignment);
    } else if (call->is_outcome_unknown) {
        call_succeed(call);
    } else if (is_draining) {
        call_complete(call, call->flags & CALL_EXCLUSIVE ? EEXIST : 0);
    } else {
        call_complete(call, ENOENT);
    }
}

static void begin_drain_update(struct call *call, bool is_draining)
{
    CALL_STATE(call, struct drain_update)->is_draining = is_draining;
    call_refresh_then(call, REFRESH_REQUIRE_EXISTS | REFRESH_FENCE | REFRESH_ASSIGNMENTS,
                      write_drain_flag);
}

void job_drain(struct call *call)
{
    begin_drain_update(call, true);
}

void job_undrain(struct call *call)
{
    begin_drain_update(call, false);
}
