/* Models the processes of a job that are not instances. Waiters wait for `ready` or `done`.
 * Administrators read and write the list and the run, and may drain, unmark and remove. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tests/sim/output.h"
#include "tests/sim/workloads/job.h"

static bool check_wait_result(const struct process *process)
{
    check_error_cause(process, (process->error == ENOENT || process->error == EIDRM) &&
                                   object_may_have_been_missing(process));
    return !process->error;
}

static int parse_instance_index(const char *name)
{
    size_t length = strcspn(name, "\t\n");
    for (int i = 0; i < MAX_INSTANCES; i++)
        if (strncmp(name, instance_names[i], length) == 0 && !instance_names[i][length])
            return i;
    fail_invariant("never a false success: a shard is assigned to an instance that never joined");
}

static void on_ready_complete(struct process *process)
{
    const struct job_workload *job = get_job_workload(process);
    if (!check_wait_result(process))
        return;
    size_t counts[MAX_INSTANCES] = {};
    unsigned any_state = 0;
    for (int item = 0; item < job->item_count; item++) {
        const char *prefix = simulation_format("%s\t", job->items[item].name);
        const char *line = find_line(buffer_get_string(&process->output), prefix);
        unsigned states = get_item_states(job, item, process->interval.start);
        REQUIRE(states & (line ? ITEM_PENDING : ~(unsigned)ITEM_PENDING),
                "never early: ready %s %s", line ? "lists" : "lacks", job->items[item].name);
        any_state |= states;
        if (line)
            counts[parse_instance_index(line + strlen(prefix))]++;
    }
    REQUIRE(any_state != ITEM_UNLISTED, "never early: ready succeeds for a job with no items");
    REQUIRE(any_state & (ITEM_FINISHED | ITEM_FAILED) ||
                get_imbalance(job, counts, process->interval.start) <= 1,
            "never early: ready succeeds with an unbalanced assignment: %s",
            format_escaped(&process->output));
}

void begin_wait_ready(struct process *process)
{
    BEGIN_CALL(process, job_wait_ready, .flags = CALL_NO_TIMEOUT, .may_block = true,
               .on_complete = on_ready_complete);
}

static void on_done_complete(struct process *process)
{
    const struct job_workload *job = get_job_workload(process);
    bool has_failed = process->error == EREMOTEIO;
    if (process->error == ESTALE) {
        check_error_cause(process, history_may_have_write(&job->base.history, KEY_RESET,
                                                          process->interval.start));
        return;
    }
    if (!has_failed && !check_wait_result(process))
        return;
    uint64_t run = has_failed ? process->round_or_run
                              : strtoull(buffer_get_string(&process->output), nullptr, 10);
    REQUIRE(run >= get_min_run(job, process->interval.start) && run <= job->highest_run,
            "never early: done succeeds for run %" PRIu64 ", which is not the job's", run);
    unsigned any_state = 0,
             allowed = ITEM_UNLISTED | ITEM_FINISHED | (has_failed ? ITEM_FAILED : 0);
    for (int item = 0; item < job->item_count; item++) {
        unsigned states = get_item_states_in_runs(job, item, run, run, process->interval.start);
        REQUIRE(states & allowed, "never a false success: done ends, and %s has not finished",
                job->items[item].name);
        any_state |= states;
    }
    check_error_cause(process, any_state & ITEM_FAILED);
    REQUIRE(history_may_have_write(&job->base.history, KEY_LIST, (struct timestamp){}),
            "never early: done succeeds before a list is written");
}

void job_waiter_run_step(struct process *process)
{
    process->extra_delay_us = random_log_uniform(ensemble.latency_us, 64 * ensemble.latency_us);
    if (get_job_workload(process)->has_runs && !one_in(3))
        BEGIN_CALL(process, job_wait_done, .flags = CALL_NO_TIMEOUT, .may_block = true,
                   .on_complete = on_done_complete);
    else if (!*get_job_workload(process)->padding)
        begin_wait_ready(process);
}

/* Lists. */

static void on_simple_call_complete(struct process *process)
{
    check_read_result(process);
}

const char *format_item_list(const struct job_workload *job, unsigned items, const char *padding)
{
    const char *lines = "";
    for (int item = 0; item < job->item_count; item++)
        if (items >> item & 1)
            lines = simulation_format("%s%s\n", lines, job->items[item].name);
    return *padding ? simulation_format("%s%s", lines, padding) : lines;
}

void write_items(struct process *process, unsigned items)
{
    const struct job_workload *job = get_job_workload(process);
    uint64_t dropped = ~items & get_all_items(job);
    BEGIN_CALL(process, job_write_items, .input = format_item_list(job, items, job->padding),
               .key = KEY_LIST, .value = items | LIST_IS_WRITTEN,
               .set_mask = (uint64_t)items << KEY_LISTED,
               .clear_mask = dropped << KEY_LISTED | dropped << KEY_MARK,
               .flags = one_in(2) ? CALL_ORDERED | CALL_NO_TIMEOUT : 0,
               .on_complete = on_simple_call_complete);
}

static void change_items(struct process *process)
{
    const struct job_workload *job = get_job_workload(process);
    unsigned items = (unsigned)random_between(0, get_all_items(job));
    if (job->has_appends && one_in(2))
        BEGIN_CALL(process, job_append_items, .input = format_item_list(job, items, ""),
                   .key = KEY_LIST, .set_mask = (uint64_t)items << KEY_LISTED,
                   .on_complete = on_simple_call_complete);
    else
        write_items(process, items | (unsigned)random_between(0, get_all_items(job)));
}

static void on_items_read(struct process *process)
{
    const struct job_workload *job = get_job_workload(process);
    const struct history *history = &job->base.history;
    const char *lines = buffer_get_string(&process->output);
    if (!check_read_result(process))
        return;
    unsigned items = 0;
    for (int item = 0; item < job->item_count; item++) {
        bool is_listed = has_line(lines, job->items[item].name);
        items |= (unsigned)is_listed << item;
        REQUIRE(history_allows(history, KEY_LISTED + item, is_listed, process->interval.start),
                "nothing lost: the list %s %s", is_listed ? "has" : "lacks", job->items[item].name);
    }
    REQUIRE(
        job->has_appends ||
            (!*lines && history_allows(history, KEY_LIST, 0, process->interval.start)) ||
            (history_allows(history, KEY_LIST, items | LIST_IS_WRITTEN, process->interval.start) &&
             strcmp(lines, format_item_list(job, items, job->padding)) == 0),
        "nothing lost: the list is not one that was written");
}

static void read_items(struct process *process)
{
    BEGIN_CALL(process, job_read_items, .flags = CALL_LINEARIZABLE, .on_complete = on_items_read);
}

/* Runs, marks and checkpoints. */

static void on_run_written(struct process *process)
{
    if (process->error == ERANGE)
        check_error_cause(process, process->spec.value < get_job_workload(process)->highest_run);
    else
        check_read_result(process);
}

static void check_next_run(struct process *process)
{
    const struct job_workload *job = get_job_workload(process);
    if (!check_read_result(process))
        return;
    REQUIRE(process->round_or_run > get_min_run(job, process->interval.start) &&
                process->round_or_run <= job->highest_run,
            "never a false success: next gives run %" PRIu64, process->round_or_run);
    process->write->value = process->round_or_run;
}

static void check_reset(struct process *process)
{
    if (process->error != EBUSY)
        check_read_result(process);
}

static void write_run(struct process *process)
{
    struct job_workload *job = get_job_workload(process);
    if (!job->has_runs)
        return;
    if (one_in(4)) {
        job->highest_run++;
        BEGIN_CALL(process, job_write_run, .input = "next", .key = KEY_RUN,
                   .on_complete = check_next_run);
        return;
    }
    if (job->has_admin_ops && one_in(3)) {
        BEGIN_CALL(process, job_write_run,
                   .input =
                       simulation_format("reset %zu", 1 + random_below(job->highest_written_run)),
                   .key = KEY_RESET, .clear_mask = (uint64_t)get_all_items(job) << KEY_MARK,
                   .has_grace_period = true, .on_complete = check_reset);
        return;
    }
    uint64_t run = one_in(4) ? 1 + random_below(job->highest_written_run) : allocate_run(job);
    BEGIN_CALL(process, job_write_run, .input = simulation_format("%" PRIu64, run), .key = KEY_RUN,
               .value = run, .on_complete = on_run_written);
}

static void on_status_read(struct process *process)
{
    const struct job_workload *job = get_job_workload(process);
    const char *status = buffer_get_string(&process->output);
    if (!check_read_result(process))
        return;
    uint64_t run = get_status_number(status, "run");
    REQUIRE(run >= get_min_run(job, process->interval.start) && run <= job->highest_run,
            "nothing lost: the run is %" PRIu64, run);
    for (int item = 0; item < job->item_count; item++) {
        const char *prefix = simulation_format("item %s\t", job->items[item].file);
        const char *line = find_line(status, prefix);
        unsigned state = !line ? ITEM_UNLISTED : ITEM_PENDING;
        if (line && strncmp(line + strlen(prefix), "-\t-\tf", 5) == 0)
            state = line[strlen(prefix) + 5] == 'i' ? ITEM_FINISHED : ITEM_FAILED;
        REQUIRE(state & get_item_states_in_runs(job, item, run, run, process->interval.start),
                "nothing lost: status is wrong about %s", job->items[item].name);
    }
}

void read_job_status(struct process *process)
{
    BEGIN_CALL(process, job_read_status, .on_complete = on_status_read);
}

static int get_requested_item(const struct process *process)
{
    int item = 0;
    while (get_job_workload(process)->items[item].file != process->spec.name)
        item++;
    return item;
}

static void on_checkpoint_read(struct process *process)
{
    check_error_cause(process, process->error == ENOENT);
    REQUIRE(!process_has_fresh_result(process) ||
                history_allows(&process->workload->history,
                               KEY_CHECKPOINT + get_requested_item(process),
                               strtoull(buffer_get_string(&process->output), nullptr, 10),
                               process->interval.start),
            "nothing lost: a checkpoint reads as '%s'", format_escaped(&process->output));
}

static const char *choose_item_file(const struct process *process)
{
    const struct job_workload *job = get_job_workload(process);
    return job->items[random_below((size_t)job->item_count)].file;
}

static int choose_instance(const struct process *process)
{
    return (int)random_below((size_t)get_job_workload(process)->name_count);
}

static void read_checkpoint(struct process *process)
{
    BEGIN_CALL(process, job_read_checkpoint, .name = choose_item_file(process),
               .on_complete = on_checkpoint_read);
}

static void on_lookup_complete(struct process *process)
{
    check_error_cause(process, process->error == ENOENT);
}

/* The output is not checked: these reads must only complete, without a crash or a leak. */
static void read_random_file(struct process *process)
{
    static call_fn *const reads[] = {job_list_instances, job_find_instance,    job_find_drain,
                                     job_list_shards,    job_find_shard,       job_list_owners,
                                     job_read_owner,     job_list_finished,    job_find_failed,
                                     job_read_run,       job_list_checkpoints, job_read_progress};
    process_begin_call(process,
                       (struct call_spec){"read", RANDOM_ELEMENT(reads), choose_item_file(process),
                                          instance_names[choose_instance(process)],
                                          .on_complete = on_lookup_complete});
}

static void on_admin_op_complete(struct process *process)
{
    check_error_cause(process, process->error == ENOENT || process->error == EBUSY);
}

static void toggle_drain(struct process *process)
{
    int name = choose_instance(process);
    if (history_allows(&process->workload->history, KEY_DRAIN + name, 1, timestamp_now()))
        BEGIN_CALL(process, job_undrain, .instance_name = instance_names[name],
                   .key = KEY_DRAIN + name, .on_complete = on_admin_op_complete);
    else
        BEGIN_CALL(process, job_drain, .instance_name = instance_names[name],
                   .key = KEY_DRAIN + name, .value = 1, .on_complete = on_admin_op_complete);
}

/* After a lost reply, an unmark succeeds if no mark of its kind exists, even if one of the other
 * kind does. */
static void on_unmark_complete(struct process *process)
{
    on_admin_op_complete(process);
    if (!process->error && !process_call_was_fault_free(process))
        process_mark_write_indeterminate(process);
}

static void remove_checkpoint_or_mark(struct process *process)
{
    int item = (int)random_below((size_t)get_job_workload(process)->item_count);
    const char *file = get_job_workload(process)->items[item].file;
    if (one_in(3))
        BEGIN_CALL(process, job_remove_checkpoint, .name = file, .key = KEY_CHECKPOINT + item,
                   .on_complete = on_admin_op_complete);
    else if (one_in(3))
        BEGIN_CALL(process, job_unmark_finished, .name = file, .key = KEY_MARK + item,
                   .on_complete = on_unmark_complete);
    else
        BEGIN_CALL(process, job_unmark_failed, .name = file, .key = KEY_MARK + item,
                   .on_complete = on_unmark_complete);
}

static void remove_job(struct process *process)
{
    process_remove_object(process, on_admin_op_complete);
}

void job_admin_run_step(struct process *process)
{
    static process_fn *const regular_ops[] = {
        change_items,    change_items,    read_items,       write_run,
        read_job_status, read_checkpoint, read_random_file, process_look_up_object};
    static process_fn *const admin_ops[] = {toggle_drain, toggle_drain, remove_checkpoint_or_mark,
                                            remove_job};
    static process_fn *const recreation_ops[] = {remove_job, remove_job,   write_run,
                                                 write_run,  change_items, read_job_status};
    process->extra_delay_us = random_log_uniform(ensemble.latency_us, 64 * ensemble.latency_us);
    if (process->error == ENOENT &&
        (process->spec.key == KEY_LIST || get_job_workload(process)->is_recreated))
        process_create_object(process);
    else if (get_job_workload(process)->is_recreated)
        RANDOM_ELEMENT(recreation_ops)(process);
    else if (get_job_workload(process)->has_admin_ops && one_in(2))
        RANDOM_ELEMENT(admin_ops)(process);
    else
        RANDOM_ELEMENT(regular_ops)(process);
}
