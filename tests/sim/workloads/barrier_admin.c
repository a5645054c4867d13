/* Models the processes of a barrier that are not members. Waiters wait for `ready` or `done`.
 * Administrators read and write the control files, and may abort, evict and remove. */
#include <stdlib.h>
#include <string.h>

#include "tests/sim/output.h"
#include "tests/sim/workloads/barrier.h"

static void on_ready_complete(struct process *process)
{
    check_ready(process);
}

static void on_done_complete(struct process *process)
{
    check_done(process);
}

void barrier_waiter_run_step(struct process *process)
{
    if (one_in(2))
        BEGIN_CALL(process, barrier_wait_ready, .flags = CALL_NO_TIMEOUT, .may_block = true,
                   .on_complete = on_ready_complete);
    else
        BEGIN_CALL(process, barrier_wait_done, .flags = CALL_NO_TIMEOUT, .may_block = true,
                   .on_complete = on_done_complete);
}

static bool may_have_had_member(const struct process *process, const char *name)
{
    FOR_EACH_MEMBER (member, get_barrier_workload(process))
        FOR_EACH_MEMBERSHIP (each, member)
            if ((!name || strcmp(name, member_names[member->name_index]) == 0) &&
                membership_may_exist_since(each, process->interval.start))
                return true;
    return false;
}

static void on_change_complete(struct process *process)
{
    check_error_cause(
        process, process->error == EBUSY
                     ? may_have_had_member(process, nullptr) || !process_has_fresh_result(process)
                     : process->error == ENOENT && object_may_have_been_missing(process));
}

void write_size(struct process *process, size_t size)
{
    BEGIN_CALL(process, barrier_write_size, .input = simulation_format("%zu\n", size),
               .key = KEY_SIZE, .value = size, .on_complete = on_change_complete);
}

static void write_random_size(struct process *process)
{
    const struct barrier_workload *barrier = get_barrier_workload(process);
    write_size(process,
               barrier->has_admin_ops && one_in(2) ? 1 + random_below(3) : barrier->usual_size);
}

static void write_expect(struct process *process)
{
    size_t count = get_barrier_workload(process)->usual_size, first = random_below(count);
    const char *lines = "";
    for (size_t i = 0; i < count; i++)
        lines = simulation_format("%s%s\n", lines, member_names[(first + i) % count]);
    BEGIN_CALL(process, barrier_write_expect, .input = lines, .key = KEY_SIZE, .value = count,
               .on_complete = on_change_complete);
}

static void on_size_read(struct process *process)
{
    if (!check_read_result(process))
        return;
    uint64_t size = strtoull(buffer_get_string(&process->output), nullptr, 10);
    REQUIRE(history_allows(&process->workload->history, KEY_SIZE, size, process->interval.start),
            "nothing lost: size reads as '%s'", format_escaped(&process->output));
}

static void read_size(struct process *process)
{
    BEGIN_CALL(process, barrier_read_size, .flags = CALL_LINEARIZABLE, .on_complete = on_size_read);
}

static void check_presence(const struct process *process, const char *name, bool is_listed)
{
    REQUIRE(!is_listed || may_have_had_member(process, name),
            "nothing leaked: %s shows %s, which has left", process->spec.description, name);
    FOR_EACH_MEMBER (member, get_barrier_workload(process))
        REQUIRE(is_listed || strcmp(name, member_names[member->name_index]) != 0 ||
                    !member_was_present_since(member, process->interval.start),
                "nothing lost: %s lacks the member %s", process->spec.description, name);
}

static void on_members_listed(struct process *process)
{
    if (!check_read_result(process))
        return;
    for (size_t i = 0; i < get_barrier_workload(process)->member_count; i++)
        check_presence(process, member_names[i],
                       has_line(buffer_get_string(&process->output), member_names[i]));
}

void list_members(struct process *process)
{
    BEGIN_CALL(process, barrier_list_members, .flags = CALL_LINEARIZABLE,
               .on_complete = on_members_listed);
}

static void on_status_read(struct process *process)
{
    if (!check_read_result(process))
        return;
    for (size_t i = 0; i < get_barrier_workload(process)->member_count; i++)
        check_presence(process, member_names[i],
                       find_line(buffer_get_string(&process->output),
                                 simulation_format("member %s\t", member_names[i])));
}

static void read_status(struct process *process)
{
    BEGIN_CALL(process, barrier_read_status, .on_complete = on_status_read);
}

static void on_simple_call_complete(struct process *process)
{
    check_read_result(process);
}

static void read_round(struct process *process)
{
    BEGIN_CALL(process, barrier_read_round, .on_complete = on_simple_call_complete);
}

static const struct member *choose_member(const struct process *process)
{
    const struct barrier_workload *barrier = get_barrier_workload(process);
    return barrier->members[random_below(barrier->member_count)];
}

/* A lookup may be stale by MAX_STALENESS_MS, and during an outage it uses the mount's cache. */
static void on_member_lookup(struct process *process)
{
    check_error_cause(process, process->error == ENOENT);
    FOR_EACH_MEMBER (member, get_barrier_workload(process))
        if (member_names[member->name_index] == process->spec.name &&
            member->left_us > simulation.now_us - MAX_STALENESS_MS * MS)
            return;
    if (!process->error && hosts.fault_window_end_us < process->interval.start.settled_before_us &&
        process_call_was_fault_free(process) &&
        simulation.now_us < process->interval.start.time_us + (MAX_STALENESS_MS - 1) * MS)
        check_presence(process, process->spec.name, true);
}

static void find_member(struct process *process)
{
    BEGIN_CALL(process, barrier_find_member,
               .name = member_names[choose_member(process)->name_index],
               .may_use_stale_cache = true, .on_complete = on_member_lookup);
}

static void on_abort_complete(struct process *process)
{
    check_error_cause(process, process->error == ESRCH || (process->error == ENOENT &&
                                                           object_may_have_been_missing(process)));
}

static void abort_round(struct process *process)
{
    BEGIN_CALL(process, barrier_abort, .input = "why\n", .key = KEY_ABORT,
               .on_complete = on_abort_complete);
}

static void on_evict_complete(struct process *process)
{
    check_error_cause(process, process->error == ENOENT || process->error == EBUSY);
}

static void evict_member(struct process *process)
{
    int name = choose_member(process)->name_index;
    FOR_EACH_MEMBER (member, get_barrier_workload(process))
        if (member->name_index == name && member->process.host == process->host)
            return;
    BEGIN_CALL(process, barrier_remove_member, .name = member_names[name], .flags = CALL_UNORDERED,
               .key = KEY_EVICT + name, .on_complete = on_evict_complete);
}

static void remove_barrier(struct process *process)
{
    process_remove_object(process, on_change_complete);
}

void barrier_admin_run_step(struct process *process)
{
    static process_fn *const regular_ops[] = {
        write_random_size, read_size,   list_members,           read_status,
        read_round,        find_member, process_look_up_object, process_create_object};
    static process_fn *const admin_ops[] = {abort_round,    abort_round,  evict_member,
                                            evict_member,   evict_member, remove_barrier,
                                            remove_barrier, write_expect};
    if (get_barrier_workload(process)->has_admin_ops && one_in(2))
        RANDOM_ELEMENT(admin_ops)(process);
    else
        RANDOM_ELEMENT(regular_ops)(process);
    process->extra_delay_us = random_log_uniform(ensemble.latency_us, 64 * ensemble.latency_us);
}
