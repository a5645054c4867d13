/* Models instances that join by a start request, which also sets the run and stores the list. */
#include <string.h>

#include "recipes/job/format/start_request.h"
#include "tests/sim/output.h"
#include "tests/sim/workloads/job.h"

static void check_modes(const struct test_instance *instance)
{
    FOR_EACH_INSTANCE (other, get_job_workload(&instance->process))
        REQUIRE(other->mode == JOB_MODE_NONE || other->mode == instance->mode ||
                    !other->membership || other->is_leaving ||
                    other->process.host->session_lost_at > other->join_start.logical_time ||
                    instance->process.host->session_lost_at > instance->join_start.logical_time,
                "never a false success: %s and %s have different modes", instance->process.label,
                other->process.label);
}

static void on_start_complete(struct process *process)
{
    struct test_instance *instance = (struct test_instance *)process;
    const char *response = buffer_get_string(&process->output);
    bool is_rejected =
        !process->error && strcmp(get_status_field(response, "outcome"), "joined") != 0;
    /* An attempt whose reply was lost may have stored the run and the list. */
    if (is_rejected && process_call_was_fault_free(process))
        process->write->interval.is_rejected = true;
    else if (is_rejected)
        process_mark_write_indeterminate(process);
    instance->run_write->interval = process->write->interval;
    /* The response does not say whether the list was replaced or added to. */
    instance->replacement_write->interval =
        (struct call_interval){process->interval.start, .effective_at = NO_DEADLINE,
                               .indeterminate_since_us = simulation.now_us,
                               .is_rejected = process->write->interval.is_rejected};
    if (is_rejected)
        return;
    if (!process->error)
        check_modes(instance);
    instance_on_join_complete(process);
}

void instance_begin_start(struct test_instance *instance)
{
    static const enum job_mode modes[] = {JOB_MODE_BATCH, JOB_MODE_BATCH, JOB_MODE_BATCH,
                                          JOB_MODE_SERVICE, JOB_MODE_SCHEDULE};
    struct job_workload *job = get_job_workload(&instance->process);
    struct history *history = &job->base.history;
    instance->mode = RANDOM_ELEMENT(modes);
    struct start_request request = {.mode = instance->mode, .has_list = !one_in(4)};
    memcpy(request.name, instance_names[instance->name_index], sizeof instance_names[0]);
    if (job->has_runs && instance->mode != JOB_MODE_SERVICE && !one_in(4))
        request.run = one_in(3) ? allocate_run(job) : job->highest_written_run;
    unsigned items = request.has_list ? (unsigned)random_between(1, get_all_items(job)) : 0;
    uint64_t dropped = request.has_list ? ~items & get_all_items(job) : 0;
    instance->run_write = history_add(history, KEY_RUN, request.run);
    instance->replacement_write = history_add(history, KEY_LIST, 0);
    instance->replacement_write->clear_mask = dropped << KEY_LISTED | dropped << KEY_MARK;

    AUTO_BUFFER struct byte_buffer input = {};
    start_request_format(&request, &input);
    buffer_append_string(&input, format_item_list(job, items, ""));
    BEGIN_CALL(&instance->process, job_start, .input = input.bytes,
               .key = KEY_DRAIN + instance->name_index, .set_mask = (uint64_t)items << KEY_LISTED,
               .prepares_output = true, .has_grace_period = true, .on_complete = on_start_complete);
}
