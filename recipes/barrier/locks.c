#include "recipes/barrier/locks.h"

#include <errno.h>

#include "recipes/barrier/members.h"

static void on_lease_changed(struct lease_listener *listener)
{
    object_schedule(&CONTAINER_OF(listener, struct barrier, lease_listener)->object);
}

/* The scheduler pass unsubscribes from the lease if this was the last deferred lock. */
static void on_deferred_lock_cancelled(struct call *call)
{
    object_schedule(call->object);
}

static void defer_lock(struct call *call)
{
    struct barrier *barrier = barrier_from_call(call);
    if (!(call->flags & CALL_NONBLOCKING))
        call->flags |= CALL_NO_TIMEOUT;
    call->on_cancel = on_deferred_lock_cancelled;
    call_enqueue(call, &barrier->deferred_locks);
    barrier->lease_listener.on_change = on_lease_changed;
    lease_subscribe(call->object->runtime->lease, &barrier->lease_listener);
}

/* Once the member's session has expired, another mount can join with its name and lock it. So a
 * lock is granted only while the lease proves that session alive. */
static void acquire_lock(struct call *call, struct member *member)
{
    const struct runtime *runtime = call->object->runtime;
    bool has_current_session = member->session == runtime->session;
    if (!has_current_session &&
        (member->state == MEMBER_STALE || member->state == MEMBER_FINISHED)) {
        call_fail(call, ESTALE, "the member ended with this mount's last session; join again");
    } else if (!has_current_session || !lease_is_valid(runtime->lease)) {
        defer_lock(call);
    } else {
        member->is_locked = true;
        member_set_provisional(barrier_from_call(call), member, false);
        call->handle_id = member->membership_id;
        call_succeed(call);
    }
}

void barrier_lock_member(struct call *call)
{
    struct member *member = barrier_get_present_member(call);
    if (!member)
        call_fail(call, EPERM,
                  "no such member has joined through this mount, or it was evicted; a member "
                  "can only be locked where it joined");
    else if (!member->is_locked || call->owned_lock_id == member->membership_id)
        acquire_lock(call, member);
    else
        call_wait_for_lock(call, &member->lock_waiters);
}

void barrier_retry_deferred_locks(struct barrier *barrier)
{
    struct call *remaining_calls = nullptr;
    while (barrier->deferred_locks)
        call_enqueue(barrier->deferred_locks, &remaining_calls);
    while (remaining_calls)
        barrier_lock_member(remaining_calls);
    if (!barrier->deferred_locks)
        lease_unsubscribe(barrier->object.runtime->lease, &barrier->lease_listener);
}
