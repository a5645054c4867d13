/* Sets up and tears down the gate workload, and checks waits and listings against the committed
 * holds. */
#include "tests/sim/workloads/gate.h"

#include <string.h>

#include "tests/sim/output.h"

static void check_hold(const struct gate_workload *gate, int hold, bool exists,
                       struct timestamp since)
{
    REQUIRE(history_allows(&gate->base.history, KEY_HOLD + hold, exists, since),
            exists ? "nothing leaked: the hold %s exists" : "nothing lost: the hold %s is missing",
            gate->holds[hold].name);
}

static void on_commit(struct workload *workload, size_t log_position)
{
    struct gate_workload *gate = (struct gate_workload *)workload;
    for (int i = 0; i < HOLD_COUNT; i++) {
        bool exists = znode_get_current(gate->holds[i].znode);
        if (!znode_was_written(gate->holds[i].znode, log_position))
            continue;
        check_hold(gate, i, exists, timestamp_now());
        if (exists && !gate->holds[i].exists) {
            gate->holds[i].created_at = next_logical_time();
            gate->holds[i].unclaimed_creation_count++;
        }
        gate->holds[i].exists = exists;
        if (!exists)
            gate->holds[i].deleted_at = next_logical_time();
    }
    const struct revision *revision = znode_get_current(gate->znode);
    bool is_open = revision && !revision->stat.child_count;
    if (is_open == (gate->open_until == NO_DEADLINE))
        return;
    gate->open_until = is_open ? NO_DEADLINE : next_logical_time();
    if (!is_open)
        return;
    if (!gate->has_undetectable_close)
        gate->last_opened_at = next_logical_time();
    gate->has_undetectable_close = false;
}

static void on_ready_complete(struct process *process)
{
    const struct gate_workload *gate = get_gate_workload(process);
    if (process->error == EOWNERDEAD)
        check_error_cause(process, gate_may_be_abandoned(gate, process->interval.start));
    else
        check_error_cause(process, (process->error == ENOENT || process->error == EIDRM) &&
                                       object_may_have_been_missing(process));
    REQUIRE(process->error || (gate->open_until > process->interval.start.logical_time &&
                               strcmp(buffer_get_string(&process->output), "open\n") == 0),
            "never early: %s passes a gate that has not been open", process->label);
}

static void waiter_run_step(struct process *process)
{
    BEGIN_CALL(process, gate_wait_ready, .flags = CALL_NO_TIMEOUT, .may_block = true,
               .on_complete = on_ready_complete);
}

static void on_holds_listed(struct process *process)
{
    const struct gate_workload *gate = get_gate_workload(process);
    if (!check_read_result(process))
        return;
    const char *pattern = process->spec.operation == gate_list_holds ? "%s\n" : "hold %s\t";
    for (int i = 0; i < HOLD_COUNT; i++)
        check_hold(gate, i,
                   find_line(buffer_get_string(&process->output),
                             simulation_format(pattern, gate->holds[i].name)),
                   process->interval.start);
}

static void on_hold_lookup(struct process *process)
{
    check_error_cause(process, process->error == ENOENT);
    if (process_has_fresh_result(process))
        check_hold(get_gate_workload(process), 0, !process->error, process->interval.start);
}

static void on_rmdir_complete(struct process *process)
{
    bool may_have_holds = !process_has_fresh_result(process) ||
                          gate_may_have_holds(get_gate_workload(process), process->interval.start);
    check_error_cause(process, process->error == EBUSY ? may_have_holds
                                                       : process->error == ENOENT &&
                                                             object_may_have_been_missing(process));
}

static void admin_run_step(struct process *process)
{
    const char *name = get_gate_workload(process)->holds[0].name;
    process->extra_delay_us = random_log_uniform(ensemble.latency_us, 32 * ensemble.latency_us);
    switch (random_below(8)) {
    case 0:
        BEGIN_CALL(process, gate_list_holds, .flags = CALL_LINEARIZABLE,
                   .on_complete = on_holds_listed);
        break;
    case 1:
        BEGIN_CALL(process, gate_read_status, .on_complete = on_holds_listed);
        break;
    case 2:
        BEGIN_CALL(process, gate_find_hold, .name = name, .on_complete = on_hold_lookup);
        break;
    case 3:
        BEGIN_CALL(process, gate_read_hold, .name = name, .on_complete = on_hold_lookup);
        break;
    case 4:
        process_look_up_object(process);
        break;
    case 5:
        process_remove_object(process, on_rmdir_complete);
        break;
    default:
        remove_hold(process, (int)random_below(HOLD_COUNT));
    }
}

static void check_waiter(const struct gate_workload *gate, const struct process *process)
{
    REQUIRE(process->bound_at && gate->open_until != NO_DEADLINE && znode_get_current(gate->znode),
            "never stuck: %s waits at a gate that is not shut", process->label);
    REQUIRE(gate->last_opened_at < process->bound_at ||
                gate->closed_externally_at > process->bound_at,
            "never stuck: %s missed an opening", process->label);
    for (int i = 0; i < HOLD_COUNT; i++)
        REQUIRE(!hold_is_certainly_abandoned(gate, i),
                "never stuck: %s waits for an abandoned hold", process->label);
}

static void check_quiescent(struct workload *workload)
{
    const struct gate_workload *gate = (struct gate_workload *)workload;
    for (int i = 0; i < HOLD_COUNT; i++)
        check_hold(gate, i, gate->holds[i].exists, timestamp_now());
    FOR_EACH_PROCESS (process, workload) {
        if (process->call && process->run_step == waiter_run_step)
            check_waiter(gate, process);
        else if (process->call)
            REQUIRE(hold_is_locked(gate, ((struct holder *)process)->hold),
                    "never stuck: %s waits for a lock that is not held", process->label);
    }
}

static void tear_down(struct workload *workload)
{
    struct gate_workload *gate = (struct gate_workload *)workload;
    FOR_EACH_PROCESS (process, workload)
        if (process->run_step == holder_run_step && ((struct holder *)process)->lock)
            holder_begin_unlock((struct holder *)process);
    if (!znode_get_current(gate->znode))
        return;
    struct process *process =
        process_new(sizeof *process, workload, random_host(), "teardown", nullptr);
    for (int i = 0; i < HOLD_COUNT; i++)
        if (gate->holds[i].exists)
            REQUIRE_CALL(process, gate_remove_hold, .name = gate->holds[i].name,
                         .key = KEY_HOLD + i);
    REQUIRE_CALL(process, gate_wait_ready, .flags = CALL_NO_TIMEOUT,
                 .on_complete = on_ready_complete);
    process_remove_object(process, nullptr);
    REQUIRE(!process_wait_for_call(process), "never stuck: the gate cannot be removed");
}

static void on_host_stop(struct workload *workload, struct host *host)
{
    FOR_EACH_PROCESS (process, workload) {
        struct holder *holder = (struct holder *)process;
        if (process->host == host && process->run_step == holder_run_step && holder->lock) {
            holder->lock->is_released = true;
            holder->lock = nullptr;
        }
    }
}

void gate_workload_begin(void)
{
    static const char *const names[HOLD_COUNT] = {"h", "100%", "\xf0\x9f\x94\x92"};
    struct gate_workload *gate = workload_new(sizeof *gate, &gate_recipe, "g");
    struct workload *workload = &gate->base;
    workload->check_quiescent = check_quiescent;
    workload->tear_down = tear_down;
    workload->on_commit = on_commit;
    workload->on_host_stop = on_host_stop;
    gate->znode = tree_get_znode("gates/g");
    gate->has_locks = !one_in(3);
    for (int i = 0; i < HOLD_COUNT; i++) {
        AUTO_FREE char *znode = encode_znode_name(names[i]);
        gate->holds[i].name = names[i];
        gate->holds[i].znode = tree_get_znode(simulation_format("gates/g/%s", znode));
    }
    for (int64_t i = random_between(1, 3); i; i--) {
        struct holder *holder = process_new(sizeof *holder, workload, random_host(),
                                            simulation_format("holder%d", (int)i), holder_run_step);
        holder->hold = (int)random_below(2);
    }
    for (int64_t i = random_between(1, 3); i; i--)
        process_new(sizeof(struct process), workload, random_host(), "waiter", waiter_run_step);
    if (one_in(2))
        process_new(sizeof(struct process), workload, random_host(), "admin", admin_run_step);
    if (one_in(4))
        process_new(sizeof(struct process), workload, random_host(), "external",
                    external_client_run_step);
}
