#include "recipes/barrier/finish.h"

#include <errno.h>

#include "recipes/barrier/batching.h"
#include "recipes/barrier/members.h"
#include "recipes/barrier/wait.h"

static call_fn continue_finish;

static void enqueue_finish(struct call *call, struct member *member)
{
    struct barrier *barrier = barrier_from_call(call);
    if (call->flags & CALL_DRY_RUN) {
        call_succeed(call);
        return;
    }
    call_enqueue(call, &member->finishes);
    batching_record_arrival(barrier);
    member_mark_pending(barrier, member);
}

static void finish_member(struct call *call, bool is_refreshed)
{
    const struct record *record = &barrier_from_call(call)->record;
    struct member *member = barrier_get_present_member(call);
    if (!member) {
        call_fail(call, EPERM,
                  "no such member has joined through this mount, or it was evicted; a member "
                  "can only be finished where it joined");
        return;
    }
    int error_code = record_get_round_error(record, member->round);
    if (member->state == MEMBER_STALE)
        barrier_fail_for_stale_member(call, member);
    else if (error_code)
        barrier_fail_for_round(call, member->round, error_code);
    else if (member->state == MEMBER_FINISHED && call->flags & CALL_EXCLUSIVE)
        call_complete(call, EEXIST);
    else if (member->state == MEMBER_JOINED && member->round <= record->round)
        enqueue_finish(call, member);
    else if (!is_refreshed)
        call_refresh_then(call, REFRESH_MEMBER_LIST | REFRESH_REQUIRE_EXISTS, continue_finish);
    else if (member->state == MEMBER_FINISHED)
        call_succeed(call);
    else
        call_fail(call, EPERM, "the round has not started; read ready before finishing");
}

static void continue_finish(struct call *call)
{
    finish_member(call, true);
}

void barrier_finish(struct call *call)
{
    finish_member(call, false);
}
