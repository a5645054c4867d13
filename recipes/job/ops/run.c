#include "recipes/job/ops/run.h"

#include <errno.h>
#include <string.h>

#include "recipes/job/ops/retry.h"
#include "recipes/job/ops/run_update.h"
#include "recipes/job/state/reports.h"
#include "recipes/job/sync/dispatch.h"
#include "recipes/job/sync/writes.h"

/* The instance count is not used, but reading it detects a job whose data znodes are missing. */
constexpr unsigned RUN_WRITE_REFRESH_FLAGS = REFRESH_REQUIRE_EXISTS | REFRESH_INSTANCE_COUNT;

struct run_write {
    /* N. */
    uint64_t requested_run;
    /* The `reset_count` that the call's latest write stores. */
    uint64_t attempted_reset_count;
};

static void return_run(struct call *call)
{
    struct byte_buffer output = {};
    buffer_printf(&output, "%" PRIu64 "\n", job_from_call(call)->cache.metadata.run);
    call_return_output(call, &output);
}

void job_read_run(struct call *call)
{
    call_refresh_then(call, REFRESH_REQUIRE_EXISTS, return_run);
}

static void write_run(struct call *call, uint64_t run)
{
    struct job *job = job_from_call(call);
    struct job_metadata metadata = job->cache.metadata;
    metadata_start_run(&metadata, run);
    add_metadata_update(job, call_begin_write(call, apply_writes_and_succeed), &metadata);
}

static void raise_run(struct call *call)
{
    uint64_t current_run = job_from_call(call)->cache.metadata.run;
    uint64_t requested_run = CALL_STATE(call, struct run_write)->requested_run;
    if (requested_run > current_run)
        write_run(call, requested_run);
    else if (requested_run == current_run || call->is_outcome_unknown)
        call_succeed(call);
    else
        call_fail(call, ERANGE, "the job is at run %" PRIu64 " already; run numbers only rise",
                  current_run);
}

static void increment_run(struct call *call)
{
    uint64_t current_run = job_from_call(call)->cache.metadata.run;
    if (call->is_outcome_unknown && current_run >= call->round_or_run) {
        call_succeed(call);
    } else if (current_run == RUN_MAX) {
        call_fail(call, ERANGE, "run is at its limit; write `reset 1` to start again");
    } else {
        call->is_outcome_unknown = false;
        call->round_or_run = current_run + 1;
        write_run(call, call->round_or_run);
    }
}

static bool has_remote_shards(const struct job *job)
{
    AUTO_SUMMARY struct instance_summary summary = summary_create(job);
    for (size_t i = 0; i < summary.instance_count; i++)
        if (summary.instances[i].cached != job->local.assignment &&
            summary.instances[i].pending_count)
            return true;
    return false;
}

static void reset_run(struct call *call)
{
    struct job *job = job_from_call(call);
    struct run_write *state = CALL_STATE(call, struct run_write);
    struct job_metadata metadata = job->cache.metadata;
    int64_t age_ms = call->refresh_requested_ms - call->started_ms;
    if (call->is_outcome_unknown && metadata.reset_count >= state->attempted_reset_count) {
        call_succeed(call);
    } else if (!job->local.claims && has_remote_shards(job) &&
               age_ms < CLAIM_REPORT_DELAY_MS + MAX_STALENESS_MS) {
        /* Another mount's report may lack its latest claims and releases. */
        call_retry_after_delay(call);
    } else if (job->local.claims || reports_count_running(job)) {
        call_reject_as_busy(call, "an item is claimed; stop its worker, or let it finish, first");
    } else {
        call->is_outcome_unknown = false;
        state->attempted_reset_count = ++metadata.reset_count;
        metadata.page_count = 0;
        metadata_start_run(&metadata, state->requested_run);
        struct batch *batch = call_begin_write(call, apply_writes_and_succeed);
        add_metadata_update(job, batch, &metadata);
        add_page_deletes(job, batch, 0);
    }
}

/* A shell writes each line by itself, and each write submits the whole value so far. */
static bool adds_only_blank_lines(const struct byte_buffer *value, size_t previous_length)
{
    return previous_length && previous_length < value->length &&
           previous_length + strspn(value->bytes + previous_length, " \t\r\n") == value->length;
}

void job_write_run(struct call *call)
{
    struct run_update update;
    if (call_fail_on_error(call, run_update_parse(&update, &call->input)))
        return;
    bool was_applied = adds_only_blank_lines(&call->input, call->handle_id);
    call->handle_id = call->input.length;
    CALL_STATE(call, struct run_write)->requested_run = update.run;
    if (update.kind == RUN_RAISE)
        call_refresh_then(call, RUN_WRITE_REFRESH_FLAGS, raise_run);
    else if (update.kind == RUN_UNCHANGED || was_applied)
        call_succeed(call);
    else if (update.kind == RUN_NEXT)
        call_refresh_then(call, RUN_WRITE_REFRESH_FLAGS, increment_run);
    else
        call_refresh_then(call, REFRESH_REQUIRE_EXISTS | REFRESH_OWNERS | REFRESH_REPORTS,
                          reset_run);
}
