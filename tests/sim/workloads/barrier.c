/* Sets up and tears down the barrier workload, and checks its quiescent state: no call blocks
 * without cause, and no name or ticket has leaked. */
#include "tests/sim/workloads/barrier.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct znode *get_barrier_znode(const struct barrier_workload *barrier,
                                             const char *part)
{
    return tree_get_znode(
        simulation_format("%s/%016" PRIx64 "/%s", barrier->znode->path, barrier->record.id, part));
}

static bool is_joining(const struct member *member)
{
    return member->process.call && member->process.spec.operation == barrier_join;
}

/* Whether some mount must be watching the barrier, and so must have repaired it. */
static bool is_in_use(const struct barrier_workload *barrier)
{
    FOR_EACH_PROCESS (process, &barrier->base)
        if (process->call)
            return true;
    FOR_EACH_MEMBER (member, barrier)
        if (member->stage != STAGE_NOT_JOINED && !barrier_may_have_been_removed(member))
            return true;
    return false;
}

static bool is_dead_ticket(const struct znode *ticket)
{
    return !get_session(strtoull(ticket->name, nullptr, 16))->is_alive;
}

static void check_names(const struct barrier_workload *barrier)
{
    FOR_EACH_CHILD (znode, get_barrier_znode(barrier, "names")) {
        bool has_owner = false;
        const char *infix = simulation_format(".%s.", znode->name);
        FOR_EACH_CHILD (ticket, get_barrier_znode(barrier, "tickets"))
            has_owner |= is_dead_ticket(ticket) && strstr(ticket->name, infix);
        FOR_EACH_MEMBER (member, barrier) {
            AUTO_FREE char *name = encode_znode_name(member_names[member->name_index]);
            has_owner |= strcmp(name, znode->name) == 0 &&
                         (member->stage != STAGE_NOT_JOINED || is_joining(member));
        }
        REQUIRE(has_owner, "nothing leaked: the name %s is still taken", znode->name);
    }
}

static void check_running(const struct barrier_workload *barrier)
{
    const struct round *round = barrier->rounds;
    bool has_work = false;
    for (size_t i = 0; i < round->size; i++) {
        const struct member *member = round->roster[i];
        const struct membership *membership = member->memberships;
        while (membership->join.start.logical_time > round->started_at)
            membership = membership->previous;
        bool has_left = interval_has_begun(&membership->leave) ||
                        member->process.host->session_lost_at > round->started_at;
        bool has_finished = false;
        FOR_EACH_MEMBERSHIP (each, member)
            has_finished |=
                (!each->round || each->round == round) && interval_may_take_effect(&each->finish);
        REQUIRE(!has_left || has_finished || member->stage != STAGE_NOT_JOINED,
                "never stuck: the round is still running without %s", member->process.label);
        has_work |= membership->finish.effective_at == NO_DEADLINE;
    }
    REQUIRE(has_work, "never stuck: all have finished, and the round is still running");
}

static void check_waiter(const struct barrier_workload *barrier, const struct process *process,
                         size_t tickets)
{
    const struct record *record = &barrier->record;
    REQUIRE(record->id, "never stuck: %s waits for a barrier that was removed", process->label);
    if (process->spec.operation == barrier_join) {
        REQUIRE(record->state != ROUND_OPEN || tickets >= record->size,
                "never stuck: %s waits to join, and the barrier is not full", process->label);
        return;
    }
    const struct round *round = find_round(barrier, process->call->round_or_run);
    REQUIRE(process->bound_at && (!round || (process->spec.operation == barrier_wait_done &&
                                             round->ended_at == NO_DEADLINE)),
            "never stuck: %s still blocks, though its outcome is known (%s)",
            process->spec.description, process->label);
}

static void check_quiescent(struct workload *workload)
{
    const struct barrier_workload *barrier = (struct barrier_workload *)workload;
    const struct record *record = &barrier->record;
    if (!is_in_use(barrier))
        return;
    size_t tickets = znode_count_descendants(get_barrier_znode(barrier, "tickets"));
    size_t names = znode_count_descendants(get_barrier_znode(barrier, "names"));
    /* While a round is gathering, a dead session's ticket stays until it would delay a member. */
    FOR_EACH_CHILD (ticket, get_barrier_znode(barrier, "tickets")) {
        REQUIRE(!is_dead_ticket(ticket) || record->state == ROUND_OPEN,
                "nothing leaked: the ticket %s of a dead session remains", ticket->name);
        tickets -= is_dead_ticket(ticket);
        names -= is_dead_ticket(ticket);
    }
    FOR_EACH_PROCESS (process, workload)
        if (process->call)
            check_waiter(barrier, process, tickets);
    check_names(barrier);
    if (record->state == ROUND_RUNNING)
        check_running(barrier);
    REQUIRE(record->state != ROUND_BROKEN || names, "never stuck: a broken round does not end");
    REQUIRE(record->state != ROUND_OPEN || !record->size || tickets < record->size ||
                names > tickets,
            "never stuck: all have joined, and the round does not start");
}

static void run_to_stage(struct member *member, enum stage target_stage)
{
    while (member->stage != target_stage) {
        member_run_step(&member->process);
        REQUIRE(!process_wait_for_call(&member->process), "never stuck: a new round fails for %s",
                member->process.label);
    }
}

static void leave_all(struct barrier_workload *barrier)
{
    FOR_EACH_MEMBER (member, barrier) {
        if (member->process.has_mandatory_step)
            while (member->stage != STAGE_NOT_JOINED) {
                member_run_step(&member->process);
                process_wait_for_call(&member->process);
            }
        if (member->stage != STAGE_NOT_JOINED)
            member_begin_leave(member);
        process_wait_for_call(&member->process);
    }
}

static void tear_down(struct workload *workload)
{
    struct barrier_workload *barrier = (struct barrier_workload *)workload;
    struct member *pair[] = {barrier->members[0], barrier->members[1]};
    struct process *process = &pair[0]->process;
    leave_all(barrier);
    run_until_healthy_for(get_settling_time());
    if (!barrier->record.id)
        process_create_object(process);
    process_wait_for_call(process);
    REQUIRE_CALL(process, barrier_write_expect, .input = "");
    REQUIRE_CALL(process, barrier_write_size, .input = "2", .key = KEY_SIZE, .value = 2);
    barrier->random_op_odds = UINT32_MAX;
    barrier->has_sized_joins = false;
    for (enum stage stage = STAGE_JOINED; stage <= STAGE_ROUND_ENDED; stage++) {
        for (size_t i = 0; i < COUNT_OF(pair); i++) {
            pair[i]->process.error = 0;
            run_to_stage(pair[i], stage);
        }
    }
    leave_all(barrier);
    process_remove_object(process, nullptr);
    REQUIRE(!process_wait_for_call(process), "never stuck: the barrier cannot be removed");
}

static void on_host_stop(struct workload *workload, struct host *host)
{
    FOR_EACH_MEMBER (member, (struct barrier_workload *)workload)
        if (member->process.host == host)
            member_end_memberships(member);
}

static void add_member(struct barrier_workload *barrier)
{
    int name = (int)barrier->member_count;
    struct host *host = random_host();
    if (!member_names[name][0])
        (void)snprintf(member_names[name], sizeof member_names[name], "m%hhu", (unsigned char)name);
    /* Sometimes members on two hosts compete for one name. */
    if (name >= 2 && host != barrier->members[0]->process.host && one_in(4) &&
        barrier->member_count == barrier->usual_size)
        name = 0;
    struct member *member =
        process_new(sizeof *member, &barrier->base, host, member_names[name], member_run_step);
    member->name_index = name;
    barrier->members[barrier->member_count++] = member;
}

void barrier_workload_begin(enum scale scale)
{
    struct barrier_workload *barrier = workload_new(sizeof *barrier, &barrier_recipe, "b");
    struct workload *workload = &barrier->base;
    workload->check_quiescent = check_quiescent;
    workload->tear_down = tear_down;
    workload->on_commit = track_rounds;
    workload->on_host_stop = on_host_stop;
    barrier->znode = tree_get_znode("barriers/b");
    static const int64_t size_ranges[][2] = {
        [SCALE_SMALL] = {1, 4}, [SCALE_MEDIUM] = {15, 20}, [SCALE_LARGE] = {65, MAX_MEMBERS - 2}};
    barrier->usual_size = (size_t)random_between(size_ranges[scale][0], size_ranges[scale][1]);
    int multiplier = (int)(barrier->usual_size + 3) / 4;
    processes.step_multiplier = multiplier;
    barrier->random_op_odds = (size_t)(random_log_uniform(4, 128) * multiplier);
    barrier->has_admin_ops = one_in(2);
    barrier->has_sized_joins = one_in(3);
    size_t count = barrier->usual_size + (one_in(2) ? 0 : 1 + random_below(2));
    while (barrier->member_count < count || barrier->member_count < 2)
        add_member(barrier);
    for (size_t i = random_below(3); i; i--)
        process_new(sizeof(struct process), workload, random_host(), "waiter",
                    barrier_waiter_run_step);
    for (size_t i = random_below(2) + barrier->has_admin_ops; i; i--)
        process_new(sizeof(struct process), workload, random_host(), "admin",
                    barrier_admin_run_step);
}
