#include "recipes/job/ops/recursive_removal.h"

#include "recipes/job/ops/checkpoints.h"
#include "recipes/job/ops/marks.h"
#include "recipes/job/ops/membership.h"
#include "recipes/job/ops/retry.h"
#include "recipes/job/state/summary.h"

static void remove_unless_busy(struct call *call, bool is_busy, call_fn *removal)
{
    if (is_busy)
        call_reject_as_busy(call, "the job is in use, so a recursive removal of it removes "
                                  "nothing; stop its instances first, "
                                  "or remove this one name by itself");
    else
        removal(call);
}

static void remove_checkpoint_if_idle(struct call *call)
{
    remove_unless_busy(call, job_count_instances(job_from_call(call)), job_remove_checkpoint);
}

void job_remove_checkpoint_recursively(struct call *call)
{
    call_refresh_then(call, REFRESH_REQUIRE_EXISTS | REFRESH_ASSIGNMENTS,
                      remove_checkpoint_if_idle);
}

static void unmark_if_idle(struct call *call)
{
    remove_unless_busy(call, job_count_instances(job_from_call(call)), job_unmark_failed);
}

void job_unmark_failed_recursively(struct call *call)
{
    call_refresh_then(call, REFRESH_REQUIRE_EXISTS | REFRESH_ASSIGNMENTS, unmark_if_idle);
}

static void leave_if_idle(struct call *call)
{
    const struct job *job = job_from_call(call);
    bool is_busy =
        job->local.claims || job_count_marks(job).pending || job_count_remote_instances(job);
    remove_unless_busy(call, is_busy, job_leave);
}

void job_leave_recursively(struct call *call)
{
    call_refresh_then(call, REFRESH_REQUIRE_EXISTS | REFRESH_OWNERS, leave_if_idle);
}
