#include "recipes/job/ops/start.h"

#include "recipes/job/ops/claims.h"
#include "recipes/job/ops/membership.h"
#include "recipes/job/ops/retry.h"
#include "recipes/job/ops/start_plan.h"
#include "recipes/job/ops/upload.h"
#include "recipes/job/state/instances.h"
#include "recipes/job/state/local_assignment.h"
#include "recipes/job/state/shards.h"
#include "recipes/job/state/summary.h"
#include "recipes/job/sync/membership_writes.h"
#include "recipes/job/sync/reads.h"
#include "recipes/job/sync/replies.h"

constexpr unsigned START_REFRESH_FLAGS =
    REFRESH_OWNERS | REFRESH_LOCAL | REFRESH_INSTANCE_COUNT | UPLOAD_REFRESH_FLAGS;

static struct job_summary summarize_job(const struct job *job, uint64_t command_hash)
{
    const struct job_metadata *metadata = &job->cache.metadata;
    struct mark_counts marks = job_count_marks(job);
    struct job_summary summary = {
        .run = metadata->run,
        .pending_count = marks.pending,
        .finished_count = marks.finished,
        .failed_count = marks.failed,
        .mode = job_get_remote_mode(job),
        .instance_count = job_count_remote_instances(job),
        .has_other_commands =
            metadata->command_count && !metadata_has_command(metadata, command_hash),
    };
    /* Local instances are counted directly, since the local assignment lags behind them. */
    for (const struct instance *instance = job->local.instances; instance;
         instance = instance->hh.next) {
        if (instance->join_state == JOIN_VALIDATING)
            continue;
        summary.instance_count++;
        /* An instance of an expired session may have lost the job to a remote one's mode. */
        if (summary.mode == JOB_MODE_NONE)
            summary.mode = instance->mode;
    }
    return summary;
}

/* Whether the outcome would be different without the job's instances. */
static bool depends_on_instances(const struct start_request *request, struct job_summary summary,
                                 enum start_outcome outcome)
{
    summary.instance_count = 0;
    summary.mode = JOB_MODE_NONE;
    return plan_start(request, &summary).outcome != outcome;
}

/* An instance that has just exited may still be in its assignment. Returns true if it has scheduled
 * a retry for that reason. The instances of a complete batch get more time: they are about to
 * leave, and joining them would report a success without any work. */
[[nodiscard]] static bool retry_for_leaving_instances(struct call *call,
                                                      const struct job_summary *summary)
{
    if (call_retry_if_recent(call))
        return true;
    if (summary->mode != JOB_MODE_BATCH || summary->pending_count ||
        call->refresh_requested_ms - call->started_ms >= LOOKUP_TIMEOUT_MS)
        return false;
    call_retry_after_delay(call);
    return true;
}

static void set_output(struct call *call, const struct start_plan *plan,
                       const struct job_summary *summary)
{
    struct byte_buffer output = {};
    buffer_printf(&output, "outcome %s\nrun %" PRIu64 "\nlist %s\nmode %s\n",
                  start_outcome_format(plan->outcome), plan->run,
                  plan->list_action == LIST_KEEP ? "unused" : "used",
                  job_mode_format(summary->mode));
    buffer_printf(&output, "pending %" PRIu32 "\nfinished %" PRIu32 "\nfailed %" PRIu32 "\n",
                  summary->pending_count, summary->finished_count, summary->failed_count);
    shared_buffer_unref(call->output);
    call->output = shared_buffer_from(&output);
}

static void on_start_committed(struct call *call)
{
    struct job *job = job_from_call(call);
    uint64_t membership = call->handle_id;
    /* apply_batch() ends an instance in JOIN_PENDING, and so its call, if the multi has exceeded
     * JOB_MAX_INSTANCES. */
    join_get_instance(call)->join_state = JOIN_PENDING;
    apply_batch(job, job->object.writes);
    struct instance *instance = instance_find_by_membership(job, membership);
    if (instance) {
        instance->join_state = JOIN_VALIDATING;
        if (instance->start->is_writing_list)
            apply_new_list(job, upload_detach_list(job, instance->start->upload));
        call_retry(call);
    }
    /* Applying the instance's entry completes the call: here, or else during that retry's refresh,
     * as after a lost reply. */
    local_assignment_apply(job);
    shards_update_grants(job);
}

static void add_join_writes(struct job *job, struct batch *batch, const struct instance *instance)
{
    AUTO_ASSIGNMENT_CHANGE struct assignment_change change = assignment_change_begin(job);
    if (!change.assignment.entry_count)
        change.assignment.generation = job->cache.list->generation;
    assignment_change_add(&change, instance);
    assignment_change_add_writes(job, batch, &change);
}

static void write_start(struct call *call, struct instance *instance, const struct start_plan *plan,
                        const struct job_summary *summary)
{
    struct job *job = instance->job;
    struct pending_start *start = instance->start;
    struct job_metadata metadata = job->cache.metadata;
    bool is_first = summary->mode == JOB_MODE_NONE;
    if (plan->run != metadata.run ||
        (is_first && !summary->finished_count && !summary->failed_count))
        metadata_start_run(&metadata, plan->run);
    struct batch *batch = call_begin_write(call, on_start_committed);
    if (is_first)
        add_no_join_check(job, batch);
    add_join_writes(job, batch, instance);
    start->is_writing_list = plan->list_action != LIST_KEEP && start->upload->list;
    if (start->is_writing_list)
        upload_add_commit(call, batch, metadata);
    else if (is_first || metadata.run != job->cache.metadata.run)
        add_metadata_update(job, batch, &metadata);
}

/* Whether the local assignment still has the entry of an ended instance with the same name, or with
 * another mode, which other mounts would take for the job's. */
static bool has_conflicting_entry(const struct job *job, const struct instance *instance)
{
    if (!job->local.assignment)
        return false;
    const struct assignment *assignment = &job->local.assignment->assignment;
    for (size_t i = 0; i < assignment->entry_count; i++) {
        const struct assignment_entry *entry = &assignment->entries[i];
        if (entry->mode != JOB_MODE_NONE && entry->mode != instance->mode &&
            !instance_find_by_entry(job, entry))
            return true;
    }
    return assignment_find_entry(assignment, instance->name);
}

static void evaluate_start(struct call *call)
{
    struct job *job = job_from_call(call);
    if (join_fail_if_job_unavailable(call))
        return;
    struct instance *instance = join_get_instance(call);
    /* The multi checks the metadata's version, so the rest must be as new as the metadata. */
    if (!job_cache_is_current(job, REFRESH_OWNERS | REFRESH_LOCAL,
                              job->cache.metadata_state.read_sequence) ||
        has_conflicting_entry(job, instance)) {
        call_retry(call);
        return;
    }
    if (join_fail_if_not_admissible(call))
        return;
    const struct start_request *request = &instance->start->request;
    struct job_summary summary = summarize_job(job, request->command_hash);
    struct start_plan plan = plan_start(request, &summary);
    if (depends_on_instances(request, summary, plan.outcome) &&
        retry_for_leaving_instances(call, &summary))
        return;
    set_output(call, &plan, &summary);
    if (plan.outcome != START_JOINED) {
        join_cancel(call);
        call_succeed(call);
    } else if (plan.list_action == LIST_KEEP ||
               upload_prepare(call, plan.list_action == LIST_APPEND)) {
        write_start(call, instance, &plan, &summary);
    }
}

void job_start(struct call *call)
{
    struct start_request request;
    AUTO_BUFFER struct byte_buffer lines = {};
    if (call_fail_on_error(call, start_request_parse(&request, &call->input, &lines)))
        return;
    buffer_free(&call->input);
    struct instance *instance = join_begin(call, request.name);
    if (!instance)
        return;
    instance->mode = request.mode;
    instance->command_hash = request.command_hash;
    instance->start = xcalloc(1, sizeof *instance->start);
    instance->start->request = request;
    instance->start->upload = upload_new(instance->job, &lines);
    CALL_STATE(call, struct upload_call)->upload = instance->start->upload;
    call_refresh_then(call, START_REFRESH_FLAGS, evaluate_start);
}

void job_abandon_start(struct call *call)
{
    struct job *job = job_from_call(call);
    struct instance *instance = instance_find_by_membership(job, call->handle_id);
    if (instance && !instance->is_locked)
        instance_drain_and_leave(instance);
    claims_retry_waiters(job);
    call_succeed(call);
}
