/* Models the processes that add, lock, unlock and remove a gate's holds, in any order, and checks
 * that locks are mutually exclusive. */
#include "tests/sim/workloads/gate.h"

static bool is_held(const struct hold_lock *lock)
{
    return lock->token && !lock->is_released;
}

static bool may_have_expired(const struct hold_lock *lock)
{
    return lock->host->session_lost_at > lock->acquisition.start.logical_time;
}

bool hold_is_locked(const struct gate_workload *gate, int hold)
{
    for (const struct hold_lock *lock = gate->locks; lock; lock = lock->previous)
        if (lock->hold == hold && is_held(lock))
            return true;
    return false;
}

/* Whether, after `lock` and before the logical time `before`, its hold was removed or locked again.
 * Either clears an abandoned lock. */
static bool was_superseded(const struct gate_workload *gate, const struct hold_lock *lock,
                           int64_t before)
{
    int64_t deleted = gate->holds[lock->hold].deleted_at;
    bool is_superseded = lock->acquisition.effective_at < deleted && deleted < before;
    for (const struct hold_lock *next = gate->locks; next; next = next->previous)
        is_superseded |= next->hold == lock->hold && next->token &&
                         lock->acquisition.effective_at < next->acquisition.effective_at &&
                         next->acquisition.effective_at < before;
    return is_superseded;
}

bool gate_may_have_holds(const struct gate_workload *gate, struct timestamp since)
{
    for (int i = 0; i < HOLD_COUNT; i++)
        if (history_allows(&gate->base.history, KEY_HOLD + i, 1, since))
            return true;
    return false;
}

bool gate_may_be_abandoned(const struct gate_workload *gate, struct timestamp since)
{
    for (const struct hold_lock *lock = gate->locks; lock; lock = lock->previous)
        if (!lock->acquisition.is_rejected && (lock->is_released || may_have_expired(lock)) &&
            !was_superseded(gate, lock, since.logical_time))
            return true;
    return false;
}

bool hold_is_certainly_abandoned(const struct gate_workload *gate, int hold)
{
    bool was_locked = false;
    for (const struct hold_lock *lock = gate->locks; lock; lock = lock->previous)
        was_locked |= lock->hold == hold && lock->token &&
                      lock->acquisition.start.logical_time > gate->holds[hold].deleted_at;
    return was_locked && !hold_is_locked(gate, hold);
}

static bool may_have_been_missing(const struct process *process, int hold)
{
    return object_may_have_been_missing(process) ||
           history_allows(&process->workload->history, KEY_HOLD + hold, 0, process->interval.start);
}

static void on_add_complete(struct process *process)
{
    struct gate_workload *gate = get_gate_workload(process);
    int hold = process->spec.key - KEY_HOLD;
    bool is_exclusive = process->spec.flags & CALL_EXCLUSIVE;
    if (process->error == EEXIST)
        check_error_cause(process,
                          is_exclusive && history_allows(&gate->base.history, KEY_HOLD + hold, 1,
                                                         process->interval.start));
    else
        check_error_cause(process,
                          process->error == ENOENT && object_may_have_been_missing(process));
    if (is_exclusive && !process->error)
        REQUIRE(gate->holds[hold].created_at > process->interval.start.logical_time &&
                    gate->holds[hold].unclaimed_creation_count-- > 0,
                "never a false success: the exclusive add of %s has created no hold",
                process->label);
}

static void on_undo_complete(struct process *process)
{
    check_error_cause(process, process->error == ENOENT && object_may_have_been_missing(process));
    /* An undo also succeeds if the hold stays because it has been locked or recreated. */
    process_mark_write_indeterminate(process);
}

static void add_hold(struct holder *holder)
{
    BEGIN_CALL(&holder->process, gate_add_hold,
               .name = get_gate_workload(&holder->process)->holds[holder->hold].name,
               .key = KEY_HOLD + holder->hold, .value = 1, .flags = one_in(3) ? CALL_EXCLUSIVE : 0,
               .on_complete = on_add_complete);
}

static void on_remove_complete(struct process *process)
{
    check_error_cause(process, process->error == ENOENT &&
                                   may_have_been_missing(process, process->spec.key - KEY_HOLD));
}

void remove_hold(struct process *process, int hold)
{
    BEGIN_CALL(process, gate_remove_hold, .name = get_gate_workload(process)->holds[hold].name,
               .key = KEY_HOLD + hold, .on_complete = on_remove_complete);
}

static void on_lock_complete(struct process *process)
{
    struct holder *holder = (struct holder *)process;
    const struct gate_workload *gate = get_gate_workload(process);
    struct hold_lock *lock = holder->lock;
    /* While mounts/ cannot be listed, the host's own expired session counts as alive. */
    bool has_competitor =
        may_have_expired(lock) && may_have_seen_rejection(process->interval.start);
    for (const struct hold_lock *competitor = gate->locks; competitor;
         competitor = competitor->previous) {
        if (competitor == lock || competitor->hold != lock->hold)
            continue;
        has_competitor = true;
        REQUIRE(process->error || !is_held(competitor) || may_have_expired(competitor) ||
                    may_have_expired(lock) ||
                    gate->holds[lock->hold].deleted_at > competitor->acquisition.start.logical_time,
                "never early: %s locks a hold that %s has locked", process->label,
                competitor->host->name);
    }
    check_error_cause(process, process->error == EAGAIN
                                   ? has_competitor
                                   : may_have_been_missing(process, lock->hold));
    REQUIRE(process->error || get_session(process->host->runtime->session)->is_alive,
            "never early: %s locks a hold after its session has ended", process->label);
    lock->acquisition = process->interval;
    lock->token = process->error ? 0 : process->token;
    if (process->error) {
        lock->is_released = true;
        holder->lock = nullptr;
    }
}

static void lock_hold(struct holder *holder)
{
    struct gate_workload *gate = get_gate_workload(&holder->process);
    holder->lock = simulation_allocate(sizeof *holder->lock);
    *holder->lock = (struct hold_lock){holder->hold, holder->process.host, interval_begin(),
                                       .previous = gate->locks};
    gate->locks = holder->lock;
    bool is_blocking = one_in(2);
    BEGIN_CALL(&holder->process, gate_lock_hold, .name = gate->holds[holder->hold].name,
               .flags = is_blocking ? 0 : CALL_NONBLOCKING, .may_block = is_blocking,
               .on_complete = on_lock_complete);
}

void holder_begin_unlock(struct holder *holder)
{
    struct hold_lock *lock = holder->lock;
    holder->lock = nullptr;
    lock->is_released = true;
    BEGIN_CALL(&holder->process, gate_unlock_hold,
               .name = get_gate_workload(&holder->process)->holds[holder->hold].name,
               .flags = CALL_UNORDERED, .token = lock->token);
}

void holder_run_step(struct process *process)
{
    struct holder *holder = (struct holder *)process;
    call_fn *last = process->spec.operation;
    if (process->error == ENOENT && last == gate_add_hold)
        process_create_object(process);
    else if (holder->lock && (last != gate_lock_hold || one_in(3)))
        holder_begin_unlock(holder);
    else if (last == gate_add_hold && !process->error && process->token && one_in(8))
        BEGIN_CALL(process, gate_undo_hold,
                   .name = get_gate_workload(process)->holds[holder->hold].name,
                   .token = process->token, .key = KEY_HOLD + holder->hold,
                   .on_complete = on_undo_complete);
    else if (last == gate_add_hold && get_gate_workload(process)->has_locks && !one_in(3))
        lock_hold(holder);
    else if (holder->lock || (last == gate_add_hold) != one_in(8))
        remove_hold(process, holder->hold);
    else
        add_hold(holder);
}

void external_client_run_step(struct process *process)
{
    struct gate_workload *gate = get_gate_workload(process);
    int hold = one_in(2) ? 0 : HOLD_COUNT - 1;
    bool is_create = !gate->holds[hold].exists;
    if (!znode_get_current(gate->znode))
        return;
    if (is_create && gate->open_until == NO_DEADLINE) {
        gate->closed_externally_at = next_logical_time();
        gate->has_undetectable_close = gate_may_have_holds(gate, timestamp_now());
    }
    struct write *write = history_add(&gate->base.history, KEY_HOLD + hold, is_create);
    struct batch *batch = batch_new();
    if (is_create)
        batch_create(batch, 0, nullptr, "%s", gate->holds[hold].znode->path);
    else
        batch_delete(batch, ANY_VERSION, "%s", gate->holds[hold].znode->path);
    ensemble_execute(batch);
    write->interval.is_rejected = batch->ops->result == STORE_OVER_QUOTA;
    batch_free(batch);
    write->interval.effective_at = next_logical_time();
    process->extra_delay_us = random_log_uniform(ensemble.latency_us, 32 * ensemble.latency_us);
}
