#include "recipes/barrier/join.h"

#include <errno.h>
#include <inttypes.h>
#include <utlist.h>

#include "recipes/barrier/batching.h"
#include "recipes/barrier/members.h"
#include "recipes/barrier/name_budget.h"
#include "recipes/barrier/settings.h"
#include "recipes/base/names.h"

struct join_state {
    /* `resync.last_sent_number` when the call was queued at its member. */
    uint64_t preceding_resync_number;
    /* A call stores its size at most once, or two joins could replace each other's for ever. */
    bool has_stored_size;
};

static call_fn continue_join;

static void refresh_and_join(struct call *call, unsigned refresh_flags)
{
    call_refresh_then(call, refresh_flags | REFRESH_REQUIRE_EXISTS, continue_join);
}

static struct error validate_join(const struct barrier *barrier, const char *name)
{
    if (!barrier->record.size)
        return (struct error){EINVAL, "the barrier has no size yet; write size or expect first"};
    if (!expect_list_allows(&barrier->expect, name))
        return (struct error){EPERM, "that name is not in expect; join with a listed name"};
    return NO_ERROR;
}

/* Whether the call's member has already joined a round that has not started. */
static bool is_already_gathering(const struct call *call)
{
    const struct member *member = barrier_get_present_member(call);
    return member && (member->state == MEMBER_JOINED || member->state == MEMBER_REJOINING) &&
           member->round > barrier_from_call(call)->record.round;
}

static bool requires_other_size(const struct call *call)
{
    return call->instance_name &&
           barrier_get_required_size(call) != barrier_from_call(call)->record.size;
}

/* Completes a call with CALL_EXCLUSIVE and returns true if its member exists. */
[[nodiscard]] static bool fail_if_member_exists(struct call *call)
{
    if (!(call->flags & CALL_EXCLUSIVE) || !barrier_get_present_member(call))
        return false;
    call_complete(call, EEXIST);
    return true;
}

static void on_join_cancelled(struct call *call)
{
    struct barrier *barrier = barrier_from_call(call);
    struct member *member = barrier_get_member(barrier, call->entry_name);
    if (member && member->state == MEMBER_JOINING && !member->joins)
        member_leave(barrier, member, "cancelled its join");
}

static void enqueue_join(struct call *call)
{
    struct barrier *barrier = barrier_from_call(call);
    struct member *member = member_get_or_create(barrier, call->entry_name);
    if (member_is_present(member)) {
        assert(!(call->flags & CALL_EXCLUSIVE));
        member_leave(barrier, member, "started again");
    }
    if (member->state == MEMBER_LEFT) {
        member->name_status = NAME_UNCHECKED;
        member_set_state(barrier, member, MEMBER_JOINING);
    }
    call->on_cancel = on_join_cancelled;
    CALL_STATE(call, struct join_state)->preceding_resync_number = barrier->resync.last_sent_number;
    call_enqueue(call, &member->joins);
    batching_record_arrival(barrier);
    member_mark_pending(barrier, member);
}

static void on_size_committed(struct call *call)
{
    barrier_invalidate_record(barrier_from_call(call));
    CALL_STATE(call, struct join_state)->has_stored_size = true;
    refresh_and_join(call, 0);
}

static void replace_size(struct call *call)
{
    if (CALL_STATE(call, struct join_state)->has_stored_size)
        call_fail(call, EBUSY,
                  "another caller has just changed the size to %" PRIu64
                  "; give every member the same size",
                  barrier_from_call(call)->record.size);
    else
        barrier_store_required_size(call, on_size_committed);
}

static void continue_join(struct call *call)
{
    struct barrier *barrier = barrier_from_call(call);
    if (fail_if_member_exists(call))
        return;
    if (requires_other_size(call)) {
        replace_size(call);
        return;
    }
    /* Another mount may have just closed its `expect` file, and not have committed the list yet. */
    if (!barrier->record.size && call_retry_if_recent(call))
        return;
    struct error error = validate_join(barrier, call->entry_name);
    if (is_already_gathering(call))
        call_succeed(call);
    else if (error.code == EPERM)
        /* The user may not know the name: `coordfs run` defaults to the host's. */
        call_fail(call, EPERM, "%s: %s", call->entry_name, error.message);
    else if (error.code)
        call_complete_with(call, error);
    else if (call->refresh_flags & REFRESH_MEMBER_LIST &&
             name_budget_rejects(barrier, call->entry_name))
        call_complete_with(call, (struct error){ENOSPC, barrier_expect_limits.too_large_message});
    else
        enqueue_join(call);
}

void barrier_join(struct call *call)
{
    struct barrier *barrier = barrier_from_call(call);
    call->handle_id = 0;
    if (call_fail_on_error(call, validate_member_name(call->entry_name)) ||
        fail_if_member_exists(call))
        return;
    /* A join that writes is checked by its multi. Only one that would fail, or succeed without a
     * write, needs a refresh. */
    if (is_already_gathering(call))
        refresh_and_join(call, REFRESH_FENCE | REFRESH_MEMBER_LIST);
    else if (validate_join(barrier, call->entry_name).code || requires_other_size(call))
        refresh_and_join(call, 0);
    else if (name_budget_may_reject(barrier, call->entry_name))
        refresh_and_join(call, REFRESH_MEMBER_LIST);
    else
        enqueue_join(call);
}

void barrier_confirm_join(struct call *call)
{
    struct member *member = barrier_get_present_member(call);
    if (member && member->membership_id == call->handle_id)
        member_set_provisional(barrier_from_call(call), member, false);
    call_succeed(call);
}

void barrier_validate_joins(struct barrier *barrier, struct member *member)
{
    assert(member_needs_admission(member) && !member->ticket);
    const struct record *record = &barrier->record;
    struct call *call, *next;
    DL_FOREACH_SAFE (member->joins, call, next)
        if (requires_other_size(call))
            refresh_and_join(call, 0);
    bool has_obsolete_settings = member->state == MEMBER_REJOINING &&
                                 (member->admitted_size != record->size ||
                                  member->admitted_expect_version != record->expect_version);
    struct error error = validate_join(barrier, member->name);
    if (error.code || has_obsolete_settings || (member->state == MEMBER_JOINING && !member->joins))
        member_reject_join(barrier, member, error);
}

void barrier_retry_unverified_joins(const struct barrier *barrier, struct member *member)
{
    struct call *call, *next;
    DL_FOREACH_SAFE (member->joins, call, next)
        if (CALL_STATE(call, struct join_state)->preceding_resync_number >=
            barrier->resync.last_successful_number)
            refresh_and_join(call, 0);
}
