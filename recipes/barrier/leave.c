#include "recipes/barrier/leave.h"

#include "recipes/barrier/batching.h"
#include "recipes/barrier/members.h"

void barrier_leave(struct call *call, struct member *member, const char *leave_reason)
{
    assert(member_is_present(member));
    struct barrier *barrier = barrier_from_call(call);
    const struct record *record = &barrier->record;
    bool is_round_over = member->state == MEMBER_STALE ||
                         (member->round <= record->round && record->state != ROUND_RUNNING);
    member_leave(barrier, member, leave_reason);
    if (is_round_over)
        batching_record_leave(barrier);
    if (is_round_over || !call->object->runtime->is_connected)
        call_succeed(call);
    else
        call_enqueue(call, &member->leaves);
}

void barrier_unlock_member(struct call *call)
{
    struct member *member = barrier_get_present_member(call);
    if (member && member->membership_id == call->handle_id)
        barrier_leave(call, member, "died or released its lock");
    else
        call_succeed(call);
}

void barrier_undo_join(struct call *call)
{
    struct member *member = barrier_get_present_member(call);
    if (member && member->membership_id == call->handle_id && !member->is_locked &&
        member->state != MEMBER_FINISHED)
        barrier_leave(call, member, "had its write refused and left");
    else
        call_succeed(call);
}
