/* The barrier's oracle. It checks each round's start and end as they are committed, and checks the
 * result of each wait against those rounds. */
#include <inttypes.h>
#include <string.h>

#include "tests/sim/coverage.h"
#include "tests/sim/workloads/barrier.h"

bool round_has_member(const struct round *round, const struct member *member)
{
    for (size_t i = 0; i < round->size; i++)
        if (round->roster[i] == member)
            return true;
    return false;
}

const struct round *find_round(const struct barrier_workload *barrier, uint64_t number)
{
    for (const struct round *round = barrier->rounds; round; round = round->previous)
        if (round->barrier_id == barrier->record.id && round->number == number)
            return round;
    return nullptr;
}

static struct round *add_round(struct barrier_workload *barrier)
{
    struct round *round = simulation_allocate(sizeof *round);
    *round = (struct round){.barrier_id = barrier->record.id,
                            .number = barrier->record.round,
                            .started_at = NO_DEADLINE,
                            .ended_at = NO_DEADLINE,
                            .previous = barrier->rounds};
    return barrier->rounds = round;
}

static struct member *find_roster_member(const struct barrier_workload *barrier,
                                         const struct roster_entry *entry)
{
    FOR_EACH_MEMBER (member, barrier)
        if (member->process.host == get_session_host(entry->session) &&
            strcmp(member_names[member->name_index], entry->name) == 0)
            return member;
    fail_invariant("never early: %s is in a round and never joined", entry->name);
}

static void check_roster_member(const struct member *member, size_t round_size,
                                struct timestamp now)
{
    FOR_EACH_MEMBERSHIP (each, member)
        if (!each->round && membership_may_exist_since(each, now) &&
            (!each->size || each->size == round_size))
            return;
    fail_invariant("never early: a round starts with %s, which has no join to count",
                   member->process.label);
}

static void check_ranks(const struct barrier_workload *barrier)
{
    const struct record *record = &barrier->record;
    AUTO_BUFFER struct byte_buffer lines = {};
    bool is_sorted = true;
    for (size_t i = 0; i < record->roster_count; i++) {
        buffer_append_line(&lines, record->roster[i].name);
        is_sorted &= !i || strverscmp(record->roster[i - 1].name, record->roster[i].name) < 0;
    }
    const char *expect = znode_get_text(tree_get_znode(
        simulation_format("%s/%016" PRIx64 "/expect", barrier->znode->path, record->id)));
    REQUIRE(*expect ? strcmp(expect, buffer_get_string(&lines)) == 0 : is_sorted,
            "never early: a round starts with the ranks %s", format_escaped(&lines));
}

static void start_round(struct barrier_workload *barrier)
{
    const struct record *record = &barrier->record;
    struct timestamp now = timestamp_now();
    REQUIRE(record->roster_count <= MAX_MEMBERS &&
                history_allows(&barrier->base.history, KEY_SIZE, record->roster_count, now),
            "never early: a round starts with %zu members", record->roster_count);
    check_ranks(barrier);
    FOR_EACH_MEMBER (member, barrier) {
        const struct membership *last = member->memberships;
        REQUIRE(!last || !last->round || !member_was_present_since(member, now),
                "never early: a round starts before %s has left the previous one",
                member->process.label);
    }
    struct round *round = add_round(barrier);
    round->started_at = now.logical_time;
    for (; round->size < record->roster_count; round->size++) {
        round->roster[round->size] = find_roster_member(barrier, &record->roster[round->size]);
        check_roster_member(round->roster[round->size], record->roster_count, now);
    }
}

static void count_finish(const struct round *round, const struct member *member)
{
    FOR_EACH_MEMBERSHIP (each, member) {
        if ((!each->round || each->round == round) &&
            each->join.start.logical_time < round->started_at &&
            interval_may_take_effect(&each->finish)) {
            each->round = round;
            return;
        }
    }
    fail_invariant("never a false success: a round is done, and %s has not finished",
                   member->process.label);
}

static bool may_have_broken(const struct round *round, const struct member *member)
{
    FOR_EACH_MEMBERSHIP (each, member)
        if ((!each->round || each->round == round) &&
            each->join.start.logical_time < round->started_at &&
            each->finish.effective_at == NO_DEADLINE &&
            each->leave.effective_at > round->started_at &&
            (interval_has_begun(&each->leave) || may_have_been_dropped(member, each)))
            return true;
    return false;
}

static void end_round(struct barrier_workload *barrier, struct round *round, int error)
{
    struct timestamp now = timestamp_now();
    round->ended_at = now.logical_time;
    round->error = error;
    coverage_record(GOAL_ROUND_PAST_16, !error && round->size > 16);
    coverage_record(GOAL_ROUND_PAST_64, !error && round->size > 64);
    bool has_cause = error != EOWNERDEAD &&
                     (!error || history_may_have_write(&barrier->base.history, KEY_ABORT, now));
    for (size_t i = 0; i < round->size; i++) {
        if (!error)
            count_finish(round, round->roster[i]);
        has_cause |= error == EOWNERDEAD && may_have_broken(round, round->roster[i]);
    }
    REQUIRE(has_cause, "round %" PRIu64 " broke without cause: %s", round->number,
            barrier->record.reason);
}

void track_rounds(struct workload *workload, size_t log_position)
{
    struct barrier_workload *barrier = (struct barrier_workload *)workload;
    struct record *record = &barrier->record;
    if (!znode_was_written(barrier->znode, log_position))
        return;
    uint64_t last_id = record->id, last_number = record->round;
    record_free(record);
    const struct revision *revision = znode_get_current(barrier->znode);
    if (!revision) {
        struct timestamp now = timestamp_now();
        REQUIRE(history_may_have_write(&workload->history, KEY_ALL, now),
                "nothing lost: the barrier was deleted without an rmdir");
        FOR_EACH_MEMBER (member, barrier)
            REQUIRE(!member_was_present_since(member, now),
                    "nothing lost: the barrier was deleted while %s was a member",
                    member->process.label);
        return;
    }
    REQUIRE(!barrier_record_parse(record, &revision->data->buffer).code,
            "a mount wrote a corrupt record");
    if (record->id != last_id || !record->round)
        return;

    struct round *round = barrier->rounds;
    if (record->round != last_number) {
        REQUIRE(record->round == last_number + 1 &&
                    (!last_number || find_round(barrier, last_number)->ended_at != NO_DEADLINE),
                "never early: round %" PRIu64 " is out of sequence", record->round);
        if (record->state == ROUND_RUNNING)
            start_round(barrier);
        else
            add_round(barrier);
        round = barrier->rounds;
    }
    int error = record_get_round_error(record, record->round);
    if (round->ended_at != NO_DEADLINE)
        REQUIRE(error == round->error && record->state != ROUND_RUNNING,
                "never a false success: the outcome of round %" PRIu64 " changed", round->number);
    else if (record->state != ROUND_RUNNING)
        end_round(barrier, round, error);
}

/* Waits. */

static bool host_may_have_stale_member(const struct process *process)
{
    FOR_EACH_MEMBER (member, get_barrier_workload(process))
        FOR_EACH_MEMBERSHIP (each, member)
            if (member->process.host == process->host &&
                membership_may_exist_since(each, process->interval.start) &&
                may_have_been_dropped(member, each))
                return true;
    return false;
}

bool round_failure_has_cause(const struct process *process)
{
    int error = process->error;
    if (error == ENOENT || error == EIDRM)
        return object_may_have_been_missing(process) || host_may_have_stale_member(process);
    if (error != ESTALE && error != EOWNERDEAD && error != ECANCELED)
        return false;
    for (const struct round *round = get_barrier_workload(process)->rounds; round;
         round = round->previous) {
        /* The record keeps a roster only until the next round starts. */
        bool is_roster_replaced = error == ESTALE &&
                                  process->spec.operation == barrier_wait_ready &&
                                  round->number > process->round_or_run;
        if (is_roster_replaced ||
            (round->error == error &&
             (!process->round_or_run || round->number == process->round_or_run)))
            return true;
    }
    return host_may_have_stale_member(process);
}

/* Whether a wait may refer to `round` even after it has ended. A mount with members in a round
 * binds waits to that round; any other mount must read the current round. */
static bool is_host_bound_to_round(const struct process *process, const struct round *round)
{
    for (size_t i = 0; i < round->size; i++)
        if (round->roster[i]->process.host == process->host)
            return true;
    return host_may_have_stale_member(process);
}

static const struct round *check_wait_result(const struct process *process)
{
    check_error_cause(process, round_failure_has_cause(process));
    if (process->error)
        return nullptr;
    const struct round *round = get_barrier_workload(process)->rounds;
    while (round && round->number != process->round_or_run)
        round = round->previous;
    /* A lagging mount can return a round of a barrier that has since been removed and recreated. */
    for (const struct round *earlier = round; earlier && (earlier = earlier->previous);)
        if (earlier->number == process->round_or_run &&
            (object_may_have_been_missing(process) || host_may_have_stale_member(process)))
            return nullptr;
    REQUIRE(round && round->started_at != NO_DEADLINE,
            "never early: %s succeeds for round %" PRIu64 ", which has not started",
            process->spec.description, process->round_or_run);
    return round;
}

const struct round *check_ready(const struct process *process)
{
    const struct round *round = check_wait_result(process);
    if (!round)
        return nullptr;
    AUTO_BUFFER struct byte_buffer lines = {};
    for (size_t i = 0; i < round->size; i++)
        buffer_append_line(&lines, member_names[round->roster[i]->name_index]);
    REQUIRE(strcmp(buffer_get_string(&process->output), buffer_get_string(&lines)) == 0,
            "never a false success: ready prints %s for %s", format_escaped(&process->output),
            format_escaped(&lines));
    REQUIRE(round->ended_at > process->interval.start.logical_time ||
                is_host_bound_to_round(process, round),
            "never early: ready succeeds for a round that had ended (%s)", process->label);
    return round;
}

const struct round *check_done(const struct process *process)
{
    const struct round *round = check_wait_result(process);
    if (!round)
        return nullptr;
    REQUIRE(round->ended_at != NO_DEADLINE, "never early: done succeeds while the round runs (%s)",
            process->label);
    REQUIRE(!round->error, "never a false success: done succeeds for a broken round (%s)",
            process->label);
    REQUIRE(strcmp(buffer_get_string(&process->output),
                   simulation_format("%" PRIu64 "\n", round->number)) == 0,
            "never a false success: done prints %s", format_escaped(&process->output));
    for (const struct round *later = get_barrier_workload(process)->rounds; later != round;
         later = later->previous)
        REQUIRE(later->started_at > process->interval.start.logical_time ||
                    is_host_bound_to_round(process, round),
                "never early: done succeeds for an earlier round (%s)", process->label);
    return round;
}
