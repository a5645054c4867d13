#include "recipes/barrier/abort.h"

#include <errno.h>
#include <string.h>

#include "recipes/barrier/transaction.h"
#include "recipes/base/name_list.h"

constexpr size_t MAX_REASON_KIB = 4;

struct abort_target {
    uint64_t round;
    /* The round was done, so the abort evicts its finished members. */
    bool evicts_finished_members;
};

struct abort_state {
    struct abort_target target;
    /* The latest multi could not hold the deletions of all finished members. */
    bool has_more_finished_members;
};

/* A file handle stores one number, so a target is packed into `handle_id`: its round, which is at
 * most INT64_MAX, with this flag. 0 is no target. */
constexpr uint64_t HANDLE_EVICTS_FINISHED_MEMBERS = UINT64_C(1) << 63;

static void bind_handle_to_target(struct call *call)
{
    const struct abort_target *target = &CALL_STATE(call, struct abort_state)->target;
    call->handle_id =
        target->round | (target->evicts_finished_members ? HANDLE_EVICTS_FINISHED_MEMBERS : 0);
}

static struct abort_target get_target_from_handle(uint64_t handle_id)
{
    return (struct abort_target){
        .round = handle_id & ~HANDLE_EVICTS_FINISHED_MEMBERS,
        .evicts_finished_members = handle_id & HANDLE_EVICTS_FINISHED_MEMBERS,
    };
}

static void complete_abort(struct call *call)
{
    bind_handle_to_target(call);
    call_succeed(call);
}

static struct batch *begin_abort_write(struct call *call, call_fn *on_commit)
{
    /* The write may make a start or a close due, which a resync finds. */
    barrier_require_resync(barrier_from_call(call));
    return call_begin_write(call, on_commit);
}

static call_fn abort_round;

static void on_eviction_committed(struct call *call)
{
    if (CALL_STATE(call, struct abort_state)->has_more_finished_members)
        call_refresh_then(call, REFRESH_MEMBER_LIST | REFRESH_REQUIRE_EXISTS, abort_round);
    else
        call_succeed(call);
}

static void evict_finished_members(struct call *call)
{
    const struct barrier *barrier = barrier_from_call(call);
    const struct member_list *member_list = &barrier->member_list;
    struct batch *batch = begin_abort_write(call, on_eviction_committed);
    size_t remaining_count = member_list->count;
    while (remaining_count > member_list->ticket_count && !batch_is_full(batch))
        transaction_add_member_delete(barrier, batch, &member_list->entries[--remaining_count]);
    CALL_STATE(call, struct abort_state)->has_more_finished_members =
        remaining_count > member_list->ticket_count;
    /* An eviction that is counted and not logged makes every mount resync. */
    struct record record = barrier->record;
    record.evictions++;
    record.evicted_count = 0;
    transaction_add_record_update(barrier, batch, &record);
    /* The version protects a finished member that has joined again since the list was read. */
    transaction_add_tickets_write(barrier, batch, member_list->tickets_stat.version);
}

/* `input` on one line, escaped for a terminal. The caller frees the result. */
static char *format_reason(const struct call *call)
{
    AUTO_FREE char *value;
    [[maybe_unused]] struct error error = trim_value(&call->input, &value);
    assert(!error.code);
    struct byte_buffer reason = {};
    for (char *cursor = value, *line; (line = strsep(&cursor, "\r\n\t"));) {
        if (*line && reason.length)
            buffer_append_string(&reason, " ");
        buffer_append_escaped(&reason, line, strlen(line));
    }
    if (!reason.length)
        buffer_printf(&reason, "aborted through %s", call->object->runtime->host);
    return buffer_detach(&reason);
}

/* Fails the round, or in PHASE_BROKEN only replaces the reason. */
static void write_abort(struct call *call, enum barrier_phase phase)
{
    const struct barrier *barrier = barrier_from_call(call);
    struct record record = barrier->record;
    AUTO_FREE char *reason = format_reason(call);
    if (phase == PHASE_GATHERING) {
        record.round++;
        record.unstarted_rounds++;
        record.needs_size_check = 0;
    }
    if (phase == PHASE_BROKEN)
        record.reason = reason;
    else
        record_fail_round(&record, ECANCELED, reason);
    transaction_add_record_update(barrier, begin_abort_write(call, complete_abort), &record);
}

/* For a call whose target is no longer the barrier's current round and phase. */
static void complete_past_target(struct call *call, const struct abort_target *target)
{
    const struct record *record = &barrier_from_call(call)->record;
    bool has_completed = !target->evicts_finished_members && target->round <= record->round &&
                         !record_get_round_error(record, target->round);
    if (has_completed)
        call_fail(call, ESRCH, "the round was done before it could be aborted; nothing changed");
    else
        complete_abort(call);
}

static void abort_round(struct call *call)
{
    const struct barrier *barrier = barrier_from_call(call);
    struct abort_target *target = &CALL_STATE(call, struct abort_state)->target;
    enum barrier_phase phase = barrier_get_phase(barrier);
    struct abort_target current = {
        .round = barrier->record.round + (phase == PHASE_GATHERING),
        .evicts_finished_members = phase == PHASE_DONE,
    };
    /* Once a write may have taken effect, the target is fixed. */
    bool is_bound = call->handle_id || call->is_outcome_unknown;
    if (is_bound && (phase == PHASE_IDLE || current.round != target->round ||
                     current.evicts_finished_members != target->evicts_finished_members)) {
        complete_past_target(call, target);
        return;
    }
    *target = current;
    if (phase == PHASE_IDLE) {
        call_fail(call, ESRCH, "the barrier has no members, so there is no round to abort");
    } else if (phase == PHASE_DONE) {
        bind_handle_to_target(call);
        evict_finished_members(call);
    } else if (phase == PHASE_BROKEN && !call->handle_id) {
        /* The round keeps the reason for which it failed first. */
        call_succeed(call);
    } else {
        write_abort(call, phase);
    }
}

void barrier_abort(struct call *call)
{
    AUTO_FREE char *value;
    if (call_fail_on_error(call, trim_value(&call->input, &value)))
        return;
    CALL_STATE(call, struct abort_state)->target = get_target_from_handle(call->handle_id);
    if (strlen(value) > MAX_REASON_KIB * 1024)
        call_fail(call, EFBIG, "the limit for a reason is %zu KiB; shorten it", MAX_REASON_KIB);
    else
        call_refresh_then(call, REFRESH_FENCE | REFRESH_MEMBER_LIST | REFRESH_REQUIRE_EXISTS,
                          abort_round);
}
