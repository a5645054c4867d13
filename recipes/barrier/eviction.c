#include "recipes/barrier/eviction.h"

#include <errno.h>

#include "recipes/barrier/eviction_log.h"
#include "recipes/barrier/leave.h"
#include "recipes/barrier/transaction.h"

/* The membership that the call's latest multi evicts. */
struct eviction_target {
    uint64_t session, ticket_sequence, round;
};

static bool is_target(const struct call *call, const struct member_entry *entry)
{
    const struct eviction_target *target = CALL_STATE(call, struct eviction_target);
    return entry && entry->session == target->session &&
           entry->sequence == target->ticket_sequence &&
           barrier_from_call(call)->record.round == target->round;
}

static void write_eviction(struct call *call, const struct member_entry *entry)
{
    struct barrier *barrier = barrier_from_call(call);
    struct record record = barrier->record;
    *CALL_STATE(call, struct eviction_target) =
        (struct eviction_target){entry->session, entry->sequence, record.round};
    AUTO_FREE char *reason = xasprintf("%s was removed, through %s, without finishing", entry->name,
                                       call->object->runtime->host);
    /* Before record_fail_round(), so that a running round keeps its whole roster: its members can
     * still finish after `member_list` was read. */
    [[maybe_unused]] AUTO_FREE struct roster_entry *roster =
        eviction_log_shorten_roster(&record, &barrier->member_list);
    if (record.state == ROUND_RUNNING)
        record_fail_round(&record, EOWNERDEAD, reason);
    eviction_log_append(&record, entry);

    /* The evicted member may be all that kept a round from starting or closing. */
    barrier_require_resync(barrier);
    struct batch *batch = call_begin_write(call, call_succeed);
    transaction_add_record_update(barrier, batch, &record);
    transaction_add_member_delete(barrier, batch, entry);
    transaction_add_tickets_write(barrier, batch, ANY_VERSION);
    transaction_add_capacity_notification(barrier, batch);
}

static void evict_member(struct call *call)
{
    const struct barrier *barrier = barrier_from_call(call);
    enum round_state state = barrier->record.state;
    const struct member_entry *entry = barrier_get_member_entry(barrier, call->entry_name);
    struct member *local_member = barrier_get_present_member(call);
    /* After a lost reply, a member that has joined since with the same name must stay. */
    if (call->is_outcome_unknown && !is_target(call, entry)) {
        call_succeed(call);
    } else if (!entry) {
        call_complete(call, ENOENT);
    } else if (local_member) {
        barrier_leave(call, local_member, "left");
    } else if (entry->ticket || state == ROUND_BROKEN) {
        write_eviction(call, entry);
    } else if (state == ROUND_RUNNING || !call_retry_if_recent(call)) {
        call_fail(call, EBUSY,
                  "it has finished on another mount and may not have read done; let it leave, "
                  "or write to abort once the round is done");
    }
}

void barrier_remove_member(struct call *call)
{
    struct member *member = barrier_get_present_member(call);
    if (member)
        barrier_leave(call, member, "left");
    else
        call_refresh_then(call, REFRESH_FENCE | REFRESH_MEMBER_LIST | REFRESH_REQUIRE_EXISTS,
                          evict_member);
}
