#include "recipes/barrier/wait.h"

#include <errno.h>
#include <inttypes.h>
#include <utlist.h>

#include "recipes/barrier/state.h"

enum wait_type : uint8_t {
    WAIT_READY,
    WAIT_DONE,
};

static struct call **get_waiter_queue(struct barrier *barrier, enum wait_type type)
{
    return type == WAIT_READY ? &barrier->ready_waiters : &barrier->done_waiters;
}

void barrier_fail_for_round(struct call *call, uint64_t round, int error_code)
{
    const struct record *record = &barrier_from_call(call)->record;
    if (error_code == ESTALE)
        call_fail(call, error_code,
                  "round %" PRIu64 " ended too long ago for its outcome to be known; start again",
                  round);
    else
        call_fail(call, error_code, "round %" PRIu64 " %s: %s; leave it and start again", round,
                  error_code == ECANCELED ? "was aborted" : "broke",
                  round == record->round && record->reason ? record->reason
                                                           : "the reason is no longer kept");
}

void barrier_fail_for_stale_member(struct call *call, const struct member *member)
{
    assert(member->state == MEMBER_STALE);
    uint64_t size = barrier_from_call(call)->record.size;
    if (member->stale_error_code != ESTALE)
        barrier_fail_for_round(call, member->round, member->stale_error_code);
    else if (member->admitted_size != size)
        call_fail(call, ESTALE,
                  "this mount's member %s joined with size %" PRIu64 " and was left out, and the "
                  "size is now %" PRIu64 "; remove that name here, or touch it again",
                  member->name, member->admitted_size, size);
    else
        call_fail(call, ESTALE,
                  "this mount's member %s was evicted from round %" PRIu64
                  " or left out of it; remove that name here, or touch it again",
                  member->name, member->round);
}

static struct shared_buffer *get_roster_lines(struct barrier *barrier)
{
    if (!barrier->roster_lines) {
        struct byte_buffer lines = {};
        for (size_t i = 0; i < barrier->record.roster_count; i++)
            buffer_append_line(&lines, barrier->record.roster[i].name);
        barrier->roster_lines = shared_buffer_from(&lines);
    }
    return barrier->roster_lines;
}

/* Completes the call and returns true if the cached record determines its outcome. */
[[nodiscard]] static bool complete_if_decided(struct call *call, enum wait_type type)
{
    struct barrier *barrier = barrier_from_call(call);
    const struct record *record = &barrier->record;
    uint64_t round = call->round_or_run;
    if (round > record->round)
        return false;
    int error_code = record_get_round_error(record, round);
    bool has_full_roster = round == record->round && record->roster_count && !record->round_size;
    if (!error_code && type == WAIT_READY && !has_full_roster)
        error_code = ESTALE;

    if (error_code) {
        barrier_fail_for_round(call, round, error_code);
    } else if (type == WAIT_READY) {
        call_return_shared_output(call, get_roster_lines(barrier));
    } else if (round < record->round || record->state == ROUND_OPEN) {
        struct byte_buffer line = {};
        buffer_printf(&line, "%" PRIu64 "\n", round);
        call_return_output(call, &line);
    } else {
        return false;
    }
    return true;
}

/* `stale_member` is the one with the lowest `first_failed_round`, or nullptr. */
static void update_queue(struct barrier *barrier, enum wait_type type,
                         const struct member *stale_member)
{
    struct call **queue = get_waiter_queue(barrier, type);
    struct call *remaining_calls = nullptr, *call;
    while (*queue)
        call_enqueue(*queue, &remaining_calls);
    while ((call = remaining_calls)) {
        if (stale_member && call->round_or_run >= stale_member->first_failed_round)
            barrier_fail_for_stale_member(call, stale_member);
        else if (!complete_if_decided(call, type))
            call_enqueue(call, queue);
    }
}

void barrier_update_waiters(struct barrier *barrier)
{
    const struct member *earliest = barrier->stale_members, *member;
    DL_FOREACH2 (barrier->stale_members, member, next_stale)
        if (member->first_failed_round < earliest->first_failed_round)
            earliest = member;
    update_queue(barrier, WAIT_READY, earliest);
    update_queue(barrier, WAIT_DONE, earliest);
}

void barrier_fail_waiters(struct barrier *barrier, struct error error)
{
    calls_fail(&barrier->ready_waiters, error);
    calls_fail(&barrier->done_waiters, error);
}

static void bind_wait(struct call *call, enum wait_type type, uint64_t round, bool is_refreshed)
{
    struct barrier *barrier = barrier_from_call(call);
    call->round_or_run = round;
    bool may_complete = is_refreshed || barrier_is_cache_current(barrier);
    if (barrier->stale_members) {
        barrier_fail_for_stale_member(call, barrier->stale_members);
    } else if (!may_complete || !complete_if_decided(call, type)) {
        object_schedule(&barrier->object);
        call_wait(call, get_waiter_queue(barrier, type));
    }
}

static void bind_ready(struct call *call, bool is_refreshed)
{
    const struct record *record = &barrier_from_call(call)->record;
    bind_wait(call, WAIT_READY, record->round + (record->state == ROUND_OPEN), is_refreshed);
}

static void continue_ready(struct call *call)
{
    bind_ready(call, true);
}

/* The barrier cannot advance past a local member, so one determines the round without a read. The
 * exception is a running round in which all local members have finished: it may be done already. */
void barrier_wait_ready(struct call *call)
{
    const struct barrier *barrier = barrier_from_call(call);
    const struct member_counts *counts = &barrier->counts;
    if (barrier->stale_members || counts->in_next_round || counts->unfinished ||
        (counts->in_current_round && !counts->needing_resync &&
         barrier->record.state != ROUND_RUNNING))
        bind_ready(call, false);
    else
        call_refresh_then(call, REFRESH_FENCE | REFRESH_REQUIRE_EXISTS, continue_ready);
}

static bool has_present_members(const struct barrier *barrier)
{
    return barrier->stale_members || barrier->counts.in_current_round ||
           barrier->counts.in_next_round;
}

/* The earliest round that has a local member. */
static uint64_t get_local_round(const struct barrier *barrier)
{
    return barrier->record.round + !barrier->counts.in_current_round;
}

/* Without a local member, `done` is for the round that is gathering, or else for the latest. */
static void continue_done(struct call *call)
{
    const struct barrier *barrier = barrier_from_call(call);
    uint64_t round = barrier->record.round;
    if (has_present_members(barrier))
        round = get_local_round(barrier);
    else if (!round || barrier_get_phase(barrier) == PHASE_GATHERING)
        round++;
    bind_wait(call, WAIT_DONE, round, true);
}

void barrier_wait_done(struct call *call)
{
    const struct barrier *barrier = barrier_from_call(call);
    if (has_present_members(barrier))
        bind_wait(call, WAIT_DONE, get_local_round(barrier), false);
    else
        call_refresh_then(call, REFRESH_FENCE | REFRESH_MEMBER_LIST | REFRESH_REQUIRE_EXISTS,
                          continue_done);
}
