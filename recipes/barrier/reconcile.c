#include "recipes/barrier/reconcile.h"

#include <errno.h>
#include <stdlib.h>

#include "recipes/barrier/members.h"

constexpr int64_t NAME_CONFLICT_RETRY_INTERVAL_MS = 10;

/* `other` is another mount's entry with the name with which `member` is joining. */
static void handle_name_conflict(struct barrier *barrier, struct member *member,
                                 const struct member_entry *other)
{
    enum round_state state = barrier->record.state;
    /* A leave from a round that is over returns before its multi is sent. */
    bool may_have_left = state == ROUND_BROKEN || (state == ROUND_OPEN && !other->ticket);
    int64_t now_ms = object_get_time_ms(&barrier->object);
    /* The first member list that shows the conflict may have been read before the join began. */
    bool should_retry =
        member->joins && (member->name_status != NAME_CONFLICT ||
                          (may_have_left && now_ms - member->joins->started_ms <= RETRY_WINDOW_MS));
    member->name_status = NAME_CONFLICT;
    if (should_retry)
        barrier->resync.due_ms = now_ms + NAME_CONFLICT_RETRY_INTERVAL_MS;
    else
        member_reject_join(barrier, member,
                           (struct error){EEXIST, "that name has joined through another mount; use "
                                                  "another name, or remove that member"});
}

/* `entry` has the member's name, on any mount, or is nullptr. */
static void reconcile_join(struct barrier *barrier, struct member *member,
                           const struct member_entry *entry)
{
    const struct record *record = &barrier->record;
    bool has_ticket = member->ticket && !member->is_ticket_obsolete;
    assert(entry || !has_ticket);
    if (has_ticket && entry->admission == ADMISSION_ADMITTED && record->state != ROUND_BROKEN) {
        uint64_t round = record->round + (record->state == ROUND_OPEN);
        if (member->state == MEMBER_JOINING || round == member->round) {
            member_admit(barrier, member, round);
            return;
        }
    }
    if (member->state == MEMBER_REJOINING && record->round >= member->round) {
        member_mark_stale(barrier, member);
    } else if (has_ticket && record->state == ROUND_BROKEN) {
        member->is_ticket_obsolete = true;
    } else if (has_ticket && entry->admission == ADMISSION_OVER_BYTE_LIMIT) {
        member_reject_join(barrier, member,
                           (struct error){ENOSPC, barrier_expect_limits.too_large_message});
    } else if (entry && !member->has_name_znode) {
        handle_name_conflict(barrier, member, entry);
    } else {
        member->name_status = NAME_AVAILABLE;
    }
}

static void reconcile_member(struct barrier *barrier, struct member *member)
{
    const struct record *record = &barrier->record;
    bool has_session_expired = member->session != barrier->object.runtime->session;
    if (member->state == MEMBER_JOINED && !member->ticket) {
        /* Had another mount deleted the ticket in a running round, that round would have failed. */
        if (member->has_name_znode ||
            (member->was_finish_sent && !record_get_round_error(record, member->round)))
            member_finish(barrier, member);
        else if (has_session_expired && member->round > record->round)
            member_set_state(barrier, member, MEMBER_REJOINING);
        else
            member_mark_stale(barrier, member);
    }
    /* A member that finished before its session expired may read `done` until a new round starts.
     */
    if (member->state == MEMBER_FINISHED && !member->has_name_znode &&
        (!has_session_expired || record->round > member->round))
        member_mark_stale(barrier, member);
    if (member_needs_admission(member))
        reconcile_join(barrier, member, member_list_find(&barrier->member_list, member->name));
}

void reconcile_members(struct barrier *barrier)
{
    const struct member_list *member_list = &barrier->member_list;
    uint64_t session = barrier->object.runtime->session;
    /* This session's znodes can lack a local member, as when a join was cancelled after its reply
     * was lost. Each gets one that has left, so that the next multi deletes them. */
    for (size_t i = 0; i < member_list->count; i++) {
        const struct member_entry *entry = &member_list->entries[i];
        if (entry->session == session && !barrier_get_member(barrier, entry->name))
            member_leave(barrier, member_get_or_create(barrier, entry->name), "cancelled its join");
    }

    for (struct member *member = barrier->members; member; member = member->hh.next) {
        const struct member_entry *entry = member_list_find(member_list, member->name);
        member->has_name_znode = entry && entry->session == session;
        free(member->ticket);
        member->ticket = member->has_name_znode && entry->ticket ? xstrdup(entry->ticket) : nullptr;
        member->is_excess = member->ticket && entry->admission != ADMISSION_ADMITTED;
    }
    members_recount(barrier);
    for (struct member *member = barrier->members; member; member = member->hh.next) {
        reconcile_member(barrier, member);
        member_mark_pending(barrier, member);
    }
}
