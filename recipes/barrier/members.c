#include "recipes/barrier/members.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "recipes/barrier/wait.h"
#include "recipes/base/names.h"

struct member *member_get_or_create(struct barrier *barrier, const char *name)
{
    struct member *member = barrier_get_member(barrier, name);
    if (member)
        return member;
    member = xcalloc(1, sizeof *member);
    member->name = xstrdup(name);
    member->encoded_name = encode_znode_name(name);
    HASH_ADD_KEYPTR(hh, barrier->members, member->name, strlen(member->name), member);
    return member;
}

/* Adds `delta`, 1 or -1, to each count that includes `member`. */
static void adjust_counts(struct barrier *barrier, const struct member *member, ptrdiff_t delta)
{
    struct member_counts *counts = &barrier->counts;
    if (member->is_excess || member->state == MEMBER_REJOINING ||
        (member->state == MEMBER_FINISHED && !member->has_name_znode))
        counts->needing_resync += delta;
    assert(counts->needing_resync >= 0);
    if (!member_is_present(member) || member->state == MEMBER_STALE)
        return;
    if (member->round > barrier->record.round) {
        counts->in_next_round += delta;
        counts->provisional += member->is_provisional ? delta : 0;
    } else {
        counts->in_current_round += delta;
        counts->unfinished += member->state == MEMBER_FINISHED ? 0 : delta;
    }
    assert(0 <= counts->provisional && counts->provisional <= counts->in_next_round);
    assert(0 <= counts->unfinished && counts->unfinished <= counts->in_current_round);
}

void members_recount(struct barrier *barrier)
{
    barrier->counts = (struct member_counts){};
    for (const struct member *member = barrier->members; member; member = member->hh.next)
        adjust_counts(barrier, member, 1);
}

void member_set_state(struct barrier *barrier, struct member *member, enum member_state state)
{
    adjust_counts(barrier, member, -1);
    if (member->state == MEMBER_STALE)
        DL_DELETE2(barrier->stale_members, member, prev_stale, next_stale);
    member->state = state;
    if (member->state == MEMBER_STALE)
        DL_APPEND2(barrier->stale_members, member, prev_stale, next_stale);
    adjust_counts(barrier, member, 1);
}

void member_set_excess(struct barrier *barrier, struct member *member, bool is_excess)
{
    adjust_counts(barrier, member, -1);
    member->is_excess = is_excess;
    adjust_counts(barrier, member, 1);
}

void member_set_provisional(struct barrier *barrier, struct member *member, bool is_provisional)
{
    if (member->is_provisional && barrier->transition.may_start)
        object_schedule(&barrier->object);
    adjust_counts(barrier, member, -1);
    member->is_provisional = is_provisional;
    adjust_counts(barrier, member, 1);
}

void member_clear_ticket(struct member *member)
{
    free(member->ticket);
    member->ticket = nullptr;
}

void member_clear_znodes(struct member *member)
{
    assert(member->state != MEMBER_FINISHED);
    member_clear_ticket(member);
    member->has_name_znode = false;
}

void member_mark_pending(struct barrier *barrier, struct member *member)
{
    if (!member->prev)
        DL_APPEND(barrier->pending_members, member);
    object_schedule(&barrier->object);
}

void member_clear_pending(struct barrier *barrier, struct member *member)
{
    assert(member->op_in_flight == MEMBER_OP_NONE);
    calls_succeed(&member->leaves);
    if (member->prev)
        DL_DELETE(barrier->pending_members, member);
    member->prev = nullptr;
    if (member->state != MEMBER_LEFT || member->has_name_znode || member->ticket)
        return;
    assert(!member->joins && !member->finishes && !member->lock_waiters);
    member_set_excess(barrier, member, false);
    HASH_DEL(barrier->members, member); // NOLINT(clang-analyzer-unix.Malloc)
    free(member->name);
    free(member->encoded_name);
    free(member);
}

/* The first call in `queue` created the file, so for the others it existed already. */
static void complete_creation(struct call **queue)
{
    for (bool is_first = true; *queue; is_first = false)
        call_complete(*queue, !is_first && (*queue)->flags & CALL_EXCLUSIVE ? EEXIST : 0);
}

/* Returns the only join of `member` that will succeed, or nullptr if there are none or several. */
static struct call *find_sole_creator(const struct member *member)
{
    for (const struct call *call = member->joins; call; call = call->next)
        if (call != member->joins && !(call->flags & CALL_EXCLUSIVE))
            return nullptr;
    return member->joins;
}

static void begin_membership(struct barrier *barrier, struct member *member)
{
    struct call *creator = find_sole_creator(member);
    member->membership_id = runtime_allocate_id(barrier->object.runtime);
    member->is_locked = false;
    member->is_provisional = creator && creator->flags & CALL_PROVISIONAL;
    member->admitted_size = barrier->record.size;
    member->admitted_expect_version = barrier->record.expect_version;
    if (creator)
        creator->handle_id = member->membership_id;
}

void member_admit(struct barrier *barrier, struct member *member, uint64_t round)
{
    assert(member_needs_admission(member) && member->ticket && !member->is_ticket_obsolete);
    adjust_counts(barrier, member, -1);
    if (member->state == MEMBER_JOINING)
        begin_membership(barrier, member);
    member->state = MEMBER_JOINED;
    member->round = round;
    member->session = barrier->object.runtime->session;
    member->was_finish_sent = false;
    adjust_counts(barrier, member, 1);
    complete_creation(&member->joins);
}

void member_reject_join(struct barrier *barrier, struct member *member, struct error error)
{
    assert(member_needs_admission(member));
    if (member->state == MEMBER_REJOINING) {
        member_mark_stale(barrier, member);
        barrier_update_waiters(barrier);
    } else {
        member_leave(barrier, member, "failed to join");
        calls_fail(&member->joins, error);
    }
}

void member_finish(struct barrier *barrier, struct member *member)
{
    assert(member->state == MEMBER_JOINED && !member->ticket);
    member_set_state(barrier, member, MEMBER_FINISHED);
    complete_creation(&member->finishes);
}

void member_leave(struct barrier *barrier, struct member *member, const char *leave_reason)
{
    if (!member->is_ticket_obsolete)
        member->leave_reason = leave_reason;
    member->is_ticket_obsolete = true;
    member_set_state(barrier, member, MEMBER_LEFT);
    calls_fail(
        &member->lock_waiters,
        (struct error){ESTALE, "the member left while this waited for its lock; join again"});
    calls_fail(&member->finishes,
               (struct error){EPERM, "the member left before its finish was stored; wait for "
                                     "the finish to return before leaving"});
    member_mark_pending(barrier, member);
}

void member_mark_stale(struct barrier *barrier, struct member *member)
{
    assert(member_is_present(member));
    int error_code = record_get_round_error(&barrier->record, member->round);
    member->stale_error_code = error_code ? error_code : ESTALE;
    /* A member that had finished does not fail the calls that already wait for its own round. */
    member->first_failed_round = member->round + (member->state == MEMBER_FINISHED);
    member->is_ticket_obsolete = true;
    member->leave_reason = "was left out";
    member_set_state(barrier, member, MEMBER_STALE);
    while (member->finishes)
        barrier_fail_for_stale_member(member->finishes, member);
    member_mark_pending(barrier, member);
}

void member_drop(struct barrier *barrier, struct member *member, struct error error)
{
    member_set_excess(barrier, member, false);
    member_set_state(barrier, member, MEMBER_LEFT);
    member_clear_znodes(member);
    member->op_in_flight = MEMBER_OP_NONE;
    calls_fail(&member->joins, error);
    calls_fail(&member->lock_waiters, error);
    calls_fail(&member->finishes, error);
    member_clear_pending(barrier, member);
}
