#include "recipes/job/ops/start_plan.h"

#include <sys/param.h>

#include "recipes/job/format/mark_page.h"

const char *start_outcome_format(enum start_outcome outcome)
{
    static const char *const names[START_OUTCOME_COUNT] = {
        [START_JOINED] = "joined",
        [START_OTHER_MODE] = "other-mode",
        [START_HAS_MARKS] = "has-marks",
        [START_RUN_OUT_OF_RANGE] = "run-out-of-range",
        [START_HAS_INSTANCES] = "has-instances",
        [START_OTHER_COMMAND] = "other-command",
        [START_RUN_FINISHED] = "run-finished",
        [START_RUN_FAILED] = "run-failed",
        [START_EMPTY_LIST] = "empty-list",
    };
    return names[outcome];
}

static bool has_marks(const struct job_summary *job)
{
    return job->finished_count || job->failed_count;
}

static struct start_plan plan_refusal(const struct job_summary *job, enum start_outcome outcome)
{
    return (struct start_plan){outcome, job->run, LIST_KEEP};
}

static struct start_plan plan_new_run(uint64_t run)
{
    return (struct start_plan){START_JOINED, run, LIST_REPLACE};
}

static struct start_plan plan_batch(const struct start_request *request,
                                    const struct job_summary *job)
{
    if (request->run > job->run)
        return plan_new_run(request->run);
    if (request->run && request->run < job->run)
        return plan_refusal(job, START_RUN_OUT_OF_RANGE);
    if (!has_marks(job) && !job->instance_count)
        return plan_new_run(job->run);
    if (request->starts_next_run && job->instance_count)
        return plan_refusal(job, START_HAS_INSTANCES);
    if (request->starts_next_run)
        return job->run < RUN_MAX ? plan_new_run(job->run + 1)
                                  : plan_refusal(job, START_RUN_OUT_OF_RANGE);
    if (job->instance_count || request->run || request->retries_failed ||
        (job->pending_count && !job->has_other_commands))
        return (struct start_plan){START_JOINED, job->run, LIST_APPEND};
    if (job->pending_count)
        return plan_refusal(job, START_OTHER_COMMAND);
    return plan_refusal(job, job->failed_count ? START_RUN_FAILED : START_RUN_FINISHED);
}

static struct start_plan plan_for_mode(const struct start_request *request,
                                       const struct job_summary *job)
{
    if (job->mode != JOB_MODE_NONE && job->mode != request->mode)
        return plan_refusal(job, START_OTHER_MODE);
    if (request->mode == JOB_MODE_BATCH)
        return plan_batch(request, job);
    if (request->mode == JOB_MODE_SERVICE && has_marks(job))
        return plan_refusal(job, START_HAS_MARKS);
    return (struct start_plan){START_JOINED, MAX(job->run, request->run), LIST_REPLACE};
}

struct start_plan plan_start(const struct start_request *request, const struct job_summary *job)
{
    struct start_plan plan = plan_for_mode(request, job);
    bool has_items = job->pending_count || has_marks(job);
    if (!request->has_list || (request->keeps_items && has_items))
        plan.list_action = LIST_KEEP;
    /* An empty list most often comes from a command that failed, and would remove every item. For a
     * batch it can also be a day without work. */
    else if (!request->item_count && has_items &&
             (plan.list_action == LIST_REPLACE || plan.outcome == START_RUN_FINISHED))
        return plan_refusal(job, START_EMPTY_LIST);
    return plan;
}
