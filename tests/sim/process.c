/* Schedules the steps of the processes, runs their calls, and applies the checks that hold for the
 * calls of every recipe. */
#include "tests/sim/process.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "recipes/runtime/scheduler.h"
#include "tests/sim/model/rejections.h"

struct process_table processes;

struct process_call {
    struct call call;
    struct process *process;
};

static const char *get_error_name(int error)
{
    return error ? strerrorname_np(error) : "ok";
}

void process_schedule_step(struct process *process, int64_t delay_us)
{
    if (process->run_step && !process->call)
        schedule_event_if_earlier(&process->step_timer, simulation.now_us + delay_us);
}

/* Most delays are short, so that calls race. During a fault, a third of the processes sleep
 * instead, so that their calls race with the recovery. */
static void schedule_next_step(struct process *process)
{
    process->is_sleeping = !process->has_mandatory_step && !is_healthy() && one_in(3);
    if (process->is_sleeping)
        process_schedule_step(process, random_between(0, 2 * ensemble.timeout_us));
    else if (one_in(24))
        process_schedule_step(process, random_log_uniform(MS, get_settling_time()));
    else
        process_schedule_step(process, process->extra_delay_us +
                                           random_log_uniform(1, 8 * ensemble.latency_us));
}

void processes_wake_all(void)
{
    struct process *process;
    LL_FOREACH (processes.all, process)
        if (!process->step_timer.prev || (process->is_sleeping && one_in(2)))
            process_schedule_step(process, random_log_uniform(1, 8 * ensemble.latency_us));
}

static bool defer_if_blocked(const struct process *process, struct timer *timer)
{
    int64_t frozen_until_us = process->host->client.frozen_until_us;
    if (frozen_until_us > simulation.now_us)
        schedule_event(timer, frozen_until_us + random_between(0, 100));
    return frozen_until_us > simulation.now_us;
}

/* A call without CALL_NO_TIMEOUT must fail once an outage has lasted for a session timeout. */
static void check_outage_timeout(const struct process *process)
{
    const struct client *client = &process->host->client;
    if (!process->call || process->call->flags & CALL_NO_TIMEOUT || client->store.is_connected)
        return;
    int64_t deadline_us =
        max_int64(client->last_received_us + ensemble.timeout_us, client->frozen_until_us);
    REQUIRE(simulation.now_us <=
                max_int64(deadline_us, process->interval.start.time_us) + 2 * MAX_STALENESS_MS * MS,
            "never stuck: %s outlasts an outage of a session timeout", process->spec.description);
}

static void on_step_timer(struct timer *timer)
{
    struct process *process = CONTAINER_OF(timer, struct process, step_timer), *other;
    if (!process->host->runtime || defer_if_blocked(process, timer))
        return;
    if (!process->has_mandatory_step) {
        if (processes.remaining_steps <= 0 || !host_is_mounted(process->host) ||
            !process->host->connected_us)
            return;
        processes.remaining_steps--;
    }
    processes.last_step_us = simulation.now_us;
    LL_FOREACH (processes.all, other)
        check_outage_timeout(other);
    process->is_sleeping = process->is_idle = false;
    process->run_step(process);
    processes.remaining_steps += process->is_idle && !process->has_mandatory_step;
    if (!process->call && !process->is_idle && !timer->prev &&
        (process->has_mandatory_step || processes.remaining_steps > 0))
        schedule_next_step(process);
}

void process_mark_write_indeterminate(struct process *process)
{
    process->write->interval =
        (struct call_interval){process->interval.start, .effective_at = NO_DEADLINE,
                               .indeterminate_since_us = simulation.now_us};
}

bool process_call_was_fault_free(const struct process *process)
{
    return hosts.fault_window_end_us < process->interval.start.time_us && is_healthy();
}

static bool is_rejection_error(int error)
{
    return error == EACCES || error == EIO;
}

bool may_have_seen_rejection(struct timestamp since)
{
    int64_t end_us = rejections_get_end_time();
    return end_us && since.time_us <= end_us + MAX_RETRY_DELAY_US + get_settling_time();
}

bool is_inconclusive(int error)
{
    return error == EINTR || error == ECONNABORTED || error == EHOSTUNREACH ||
           is_rejection_error(error);
}

bool process_has_fresh_result(const struct process *process)
{
    return !is_inconclusive(process->error) &&
           (process->spec.flags & CALL_LINEARIZABLE ||
            ensemble.deposed_until_us < process->interval.start.time_us);
}

void check_error_cause(const struct process *process, bool has_cause)
{
    REQUIRE(has_cause || !process->error || is_inconclusive(process->error) ||
                processes.has_mutated_znodes,
            "%s gave %s without cause (%s)", process->spec.description,
            get_error_name(process->error), process->label);
}

static void record_call_result(struct process *process, int error)
{
    struct call *call = process->call;
    const struct host *host = process->host;
    process->call = nullptr;
    process->error = error;
    process->token = call->handle_id;
    process->round_or_run = call->round_or_run;
    buffer_resize(&process->output, 0);
    /* job_start() prepares its response before it commits, and the filesystem drops that on error.
     */
    if (call->output && call->output->buffer.length && !(error && process->spec.prepares_output))
        buffer_append(&process->output, call->output->buffer.bytes, call->output->buffer.length);
    TRACE(process->label, "%s: %s%s%s \"%s\" token %" PRIu64 " round or run %" PRIu64,
          process->spec.description, get_error_name(error), call->error_message ? ", " : "",
          call->error_message ? call->error_message : "", format_escaped(&process->output),
          call->handle_id, call->round_or_run);
    REQUIRE(!error || !process->output.length, "never a false success: %s fails with output",
            process->spec.description);
    REQUIRE(error != EHOSTUNREACH ||
                (!(process->spec.flags & CALL_NO_TIMEOUT) && !host->runtime->is_connected &&
                 simulation.now_us + MS >= host->connected_us + client_get_timeout(&host->client) -
                                               8 * ensemble.latency_us - get_settling_time()),
            "%s timed out before the outage had lasted for a session timeout",
            process->spec.description);
    /* A mount whose registration was rejected reports that error until it retries. */
    bool is_unregistered = !host->runtime->is_connected && host->runtime->error.code == error;
    REQUIRE(!is_rejection_error(error) || may_have_seen_rejection(process->interval.start) ||
                is_unregistered ||
                (process->spec.may_use_stale_cache && !process_call_was_fault_free(process)) ||
                processes.has_mutated_znodes,
            "never stuck: %s gives %s, though no request is rejected (%s)",
            process->spec.description, get_error_name(error), process->label);

    if (is_inconclusive(error) || (error && call->is_outcome_unknown)) {
        process->interval.indeterminate_since_us = simulation.now_us;
    } else {
        process->interval.effective_at = next_logical_time();
        process->interval.is_rejected = error != 0;
    }
    if (process->write)
        process->write->interval = process->interval;
    processes.success_count += !error;
    processes.last_step_us = simulation.now_us;
    call_clear(call);
    free(call);
    cancel_event(&process->interrupt_timer);
    if (process->spec.on_complete && !processes.has_mutated_znodes)
        process->spec.on_complete(process);
    schedule_next_step(process);
}

static void on_call_complete(struct call *call)
{
    struct process *process = ((struct process_call *)call)->process;
    /* A call that an unmount aborts may have taken effect, whatever its error. */
    record_call_result(process, call->error_code && process->host->runtime->is_stopping
                                    ? ECONNABORTED
                                    : call->error_code);
}

static void on_call_bound(struct call *call)
{
    struct process *process = ((struct process_call *)call)->process;
    TRACE(process->label, "is bound to round or run %" PRIu64, call->round_or_run);
    if (!process->bound_at)
        process->bound_at = next_logical_time();
}

static void cancel_call(struct process *process, int error)
{
    call_cancel(process->call);
    record_call_result(process, error);
}

void process_interrupt(struct process *process)
{
    if (!process->call)
        return;
    cancel_call(process, EINTR);
    client_wake(&process->host->client);
}

static void on_interrupt_timer(struct timer *timer)
{
    struct process *process = CONTAINER_OF(timer, struct process, interrupt_timer);
    if (processes.remaining_steps > 0 && !defer_if_blocked(process, timer))
        process_interrupt(process);
}

static void release_cached_object(struct workload *workload, struct host *host)
{
    struct object **cached_object = &workload->cached_objects[host - hosts.all];
    if (!*cached_object)
        return;
    object_unref(*cached_object);
    *cached_object = nullptr;
    client_wake(&host->client);
}

void process_begin_call(struct process *process, struct call_spec spec)
{
    struct workload *workload = process->workload;
    struct host *host = process->host;
    struct object **cached_object = &workload->cached_objects[host - hosts.all];
    if (!*cached_object)
        *cached_object = object_open(host->runtime, workload->recipe, workload->name);

    struct process_call *process_call = xcalloc(1, sizeof *process_call);
    *process_call = (struct process_call){{.object = *cached_object,
                                           .entry_name = spec.name,
                                           .instance_name = spec.instance_name,
                                           .flags = spec.flags,
                                           .handle_id = spec.token,
                                           .on_complete = on_call_complete,
                                           .on_bound = on_call_bound},
                                          process};
    if (spec.input)
        buffer_append_string(&process_call->call.input, spec.input);
    TRACE(process->label, "%s %s %s %s", spec.description,
          spec.instance_name ? spec.instance_name : "", spec.name ? spec.name : "",
          format_escaped(&process_call->call.input));
    process->call = &process_call->call;
    process->spec = spec;
    process->bound_at = 0;
    process->write = spec.key ? history_add(&workload->history, spec.key, spec.value) : nullptr;
    process->interval = process->write ? process->write->interval : interval_begin();
    if (process->write) {
        process->write->set_mask = spec.set_mask;
        process->write->clear_mask = spec.clear_mask;
    }
    cancel_event(&process->step_timer);
    if (!spec.is_uninterruptible && processes.remaining_steps > 0 &&
        one_in(processes.interrupt_odds))
        schedule_event(&process->interrupt_timer,
                       simulation.now_us +
                           random_log_uniform(ensemble.latency_us, one_in(4)
                                                                       ? ensemble.timeout_us
                                                                       : 32 * ensemble.latency_us));
    processes.call_count++;
    call_begin(process->call, spec.operation);
    if (one_in(8))
        release_cached_object(workload, host);
    client_wake(&host->client);
}

int process_wait_for_call(struct process *process)
{
    for (int64_t limit_us = simulation.now_us + ensemble.timeout_us / 2 + get_settling_time();
         process->call;)
        REQUIRE(simulation_step(limit_us),
                "never stuck: %s does not complete in a healthy system (%s)",
                process->spec.description, process->label);
    return process->error;
}

const char *process_run_call_checked(struct process *process, struct call_spec spec)
{
    process_begin_call(process, spec);
    REQUIRE(!process_wait_for_call(process), "never stuck: %s gives %s in a healthy system (%s)",
            spec.description, get_error_name(process->error), process->label);
    return buffer_get_string(&process->output);
}

/* Calls on the object's directory. */

bool object_may_have_been_missing(const struct process *process)
{
    return !process_has_fresh_result(process) ||
           history_allows(&process->workload->history, KEY_EXISTS, 0, process->interval.start);
}

static void on_mkdir_complete(struct process *process)
{
    check_error_cause(process, process->error == EEXIST &&
                                   (!process_has_fresh_result(process) ||
                                    history_allows(&process->workload->history, KEY_EXISTS, 1,
                                                   process->interval.start)));
}

void process_create_object(struct process *process)
{
    /* The kernel sends a mount one mkdir at a time for each directory. */
    FOR_EACH_PROCESS (other, process->workload) {
        if (other->host == process->host && other->call &&
            other->spec.operation == process->workload->recipe->create) {
            process_look_up_object(process);
            return;
        }
    }
    process_begin_call(process, (struct call_spec){"mkdir", process->workload->recipe->create,
                                                   .key = KEY_EXISTS, .value = 1,
                                                   .on_complete = on_mkdir_complete});
}

bool check_read_result(const struct process *process)
{
    check_error_cause(process, process->error == ENOENT && object_may_have_been_missing(process));
    return !process->error && process_has_fresh_result(process);
}

static void on_lookup_complete(struct process *process)
{
    check_read_result(process);
}

void process_look_up_object(struct process *process)
{
    process_begin_call(process, (struct call_spec){"lookup", process->workload->recipe->find,
                                                   .flags = one_in(2) ? CALL_LINEARIZABLE : 0,
                                                   .on_complete = on_lookup_complete});
}

void process_remove_object(struct process *process, process_fn *on_complete)
{
    process_begin_call(process, (struct call_spec){"rmdir", process->workload->recipe->remove,
                                                   .key = KEY_ALL, .on_complete = on_complete});
}

/* Setup, teardown, and dispatch of events to the workloads. */

void processes_on_host_stop(struct host *host)
{
    struct process *process;
    LL_FOREACH (processes.all, process)
        if (process->host == host && process->call)
            cancel_call(process, ECONNABORTED);
    struct workload *workload;
    LL_FOREACH (processes.workloads, workload) {
        if (workload->on_host_stop)
            workload->on_host_stop(workload, host);
        release_cached_object(workload, host);
    }
}

void processes_on_session_end(const struct session *session)
{
    struct workload *workload;
    LL_FOREACH (processes.workloads, workload)
        if (workload->on_session_end)
            workload->on_session_end(workload, session);
}

void processes_release_objects(void)
{
    struct workload *workload;
    LL_FOREACH (processes.workloads, workload)
        FOR_EACH_HOST (host)
            release_cached_object(workload, host);
}

static void on_commit(size_t log_position)
{
    struct workload *workload;
    LL_FOREACH (processes.workloads, workload)
        if (workload->on_commit)
            workload->on_commit(workload, log_position);
}

void *workload_new(size_t size, const struct recipe *recipe, const char *name)
{
    struct workload *workload = simulation_allocate(size);
    workload->recipe = recipe;
    workload->name = name;
    LL_APPEND(processes.workloads, workload);
    return workload;
}

void *process_new(size_t size, struct workload *workload, struct host *host, const char *role,
                  process_fn *run_step)
{
    struct process *process = simulation_allocate(size);
    *process = (struct process){
        .host = host,
        .workload = workload,
        .label = simulation.is_tracing ? simulation_format("%s:%s", host->name, role) : role,
        .run_step = run_step,
        .step_timer.on_expire = on_step_timer,
        .interrupt_timer.on_expire = on_interrupt_timer};
    LL_PREPEND(processes.all, process);
    return process;
}

void processes_begin(void)
{
    processes = (struct process_table){.interrupt_odds = 1000000, .step_multiplier = 1};
    ensemble.on_commit = on_commit;
}

void processes_end(void)
{
    struct process *process;
    LL_FOREACH (processes.all, process)
        buffer_free(&process->output);
}
