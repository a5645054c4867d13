/* A barrier as one mount knows it: the cache of its znodes, its local members (those that joined
 * through this mount), and its waiting calls. */
#pragma once

#include "recipes/barrier/expect.h"
#include "recipes/barrier/member_list.h"
#include "recipes/runtime/call.h"
#include "recipes/runtime/lease.h"

/* The member list. Without this flag, a refresh guarantees only the record and `expect`. */
constexpr unsigned REFRESH_MEMBER_LIST = REFRESH_FIRST_RECIPE_FLAG;
/* The member list, each member's host, and `cache.first_arrival_ms`. */
constexpr unsigned REFRESH_DETAILS = REFRESH_MEMBER_LIST | REFRESH_FIRST_RECIPE_FLAG << 1;

/* from       event                                                        to
 * LEFT       a join is enqueued                                           JOINING
 * JOINING    its ticket is admitted                                       JOINED
 * JOINED     its finish commits                                           FINISHED
 * JOINED     the session expires before its round starts                  REJOINING
 * JOINED     it is evicted, or the session expires in its round           STALE
 * REJOINING  its new ticket is admitted to the same round                 JOINED
 * REJOINING  that round starts or is aborted, or the rejoin is rejected   STALE
 * FINISHED   it is evicted, or its session expired and a new round began  STALE
 * any        it leaves, its join fails, or the barrier is removed         LEFT */
enum member_state : uint8_t {
    /* Not a member. The struct is kept until its znodes have been deleted. */
    MEMBER_LEFT,
    MEMBER_JOINING,
    MEMBER_JOINED,
    MEMBER_REJOINING,
    MEMBER_FINISHED,
    /* Fails this mount's waits until it leaves or joins again. */
    MEMBER_STALE,
};

/* What a multi does for one local member. */
enum member_op : uint8_t {
    MEMBER_OP_NONE,
    /* Nothing, because it needs a ticket and cannot have one yet. */
    MEMBER_OP_WAIT,
    /* Creates its ticket, and its name znode if it has none. */
    MEMBER_OP_JOIN,
    /* Deletes its ticket. */
    MEMBER_OP_FINISH,
    /* Deletes its name znode, and its ticket if it has one. */
    MEMBER_OP_LEAVE,
};

/* A local member. Change `state`, `round`, `is_provisional` and `is_excess` through members.h,
 * which maintains `barrier->counts`. */
struct member {
    char *name, *encoded_name;
    enum member_state state;
    /* Distinguishes this membership from earlier ones of the same name. It is the `handle_id`. */
    uint64_t membership_id;
    /* The round to which it was last admitted, and this mount's session at the time. */
    uint64_t round, session;
    /* The record's values when it joined. It rejoins only if they are unchanged. */
    uint64_t admitted_size, admitted_expect_version;
    /* See CALL_PROVISIONAL. */
    bool is_provisional;
    /* Calls that wait for a multi to commit. */
    struct call *joins, *finishes, *leaves;
    /* Releasing the lock ends the membership, so `lock_waiters` can only fail. */
    bool is_locked;
    struct call *lock_waiters;

    /* Its znodes, as far as is known. `ticket` is a znode name, or nullptr. */
    bool has_name_znode;
    char *ticket;
    /* The ticket, existing or in flight, belongs to a membership that has ended. */
    bool is_ticket_obsolete;
    /* The ticket was not admitted when it was last read or created. */
    bool is_excess;
    /* Why the ticket is obsolete, to complete "NAME on HOST ... without finishing". */
    const char *leave_reason;

    /* Its part of the multi in flight. */
    enum member_op op_in_flight;
    /* A finish of this membership was sent, and may have committed even if no reply came. */
    bool was_finish_sent;
    /* While it joins: what the latest resync showed of another mount's use of the name. */
    enum : uint8_t {
        NAME_UNCHECKED,
        NAME_AVAILABLE,
        NAME_CONFLICT
    } name_status;
    /* While it is stale: the errno, and the first round whose waiters fail with it. */
    int stale_error_code;
    uint64_t first_failed_round;

    /* For `pending_members`, `stale_members` and `members`. */
    struct member *prev, *next;
    struct member *prev_stale, *next_stale;
    UT_hash_handle hh;
};

/* Counts of the local members, so that no call has to scan them. */
struct member_counts {
    /* In `record.round`, and those of them that have not finished. */
    ptrdiff_t in_current_round, unfinished;
    /* In the round after it, and those of them that are provisional. */
    ptrdiff_t in_next_round, provisional;
    /* Those whose state cannot be derived from a new record without the member list. */
    ptrdiff_t needing_resync;
};

/* The validity of `barrier->record`. watch.h explains the notify znode.
 *
 * from       event                                                           to
 * any        a read of the record succeeds, and its watch is set             WATCHED
 * WATCHED    a child event on the notify znode                               NOTIFIED
 * NOTIFIED   the next scheduler pass applies the default transition          UNWATCHED
 * UNWATCHED  a watch sent after a multi shows no further change              WATCHED
 * any        any other event on the notify znode or the record; a version    INVALID
 *            conflict; a refused read; a change of settings; a disconnection */
enum cache_state : uint8_t {
    CACHE_INVALID,
    /* The watch was set at this version of the record, and has not fired. */
    CACHE_WATCHED,
    /* The stored record is one default transition ahead. */
    CACHE_NOTIFIED,
    /* That transition has been applied, and no new watch is set yet. */
    CACHE_UNWATCHED,
};

struct barrier_cache {
    enum cache_state state;
    /* In CACHE_UNWATCHED: until when the record counts as current, and when to set the watch. */
    int64_t valid_until_ms, watch_due_ms;
    /* The data znode is watched; see transaction_add_capacity_notification(). */
    bool is_capacity_watched;
    /* When `member_list` was last read or validated. */
    int64_t member_list_read_ms;
    /* At this time, every member was in the roster or in `member_list`. */
    int64_t names_known_ms;
    /* When the oldest ticket was created, by the ensemble's clock, or 0. */
    int64_t first_arrival_ms;
    /* `member_list` needed no repair, has no excess ticket, and is of this version of the record.
     * It is exact while `tickets` keeps its version and none of its sessions expires. */
    bool is_member_list_reusable;
};

/* Whether the local members agree with ZooKeeper; see resync.h. This is independent of enum
 * cache_state. Only resync.c sets `is_synced` and clears `is_required`; other files use
 * barrier_mark_unsynced() and barrier_require_resync().
 *
 * is_synced  is_required  next read
 * true       false        the record alone, unless a call needs the member list
 * true       true         a validation of the member list if it is reusable, or else a resync
 * false      any          a resync; an inactive barrier reads nothing unless `is_required` */
struct resync_state {
    /* Nothing that the record alone does not show has happened since a resync was last sent. */
    bool is_synced;
    /* That resync was sent while not synced, and has had no reply yet. */
    bool is_in_flight;
    /* This mount may be responsible for a start, a close, or a znode that is left over. */
    bool is_required;
    /* When to clear `is_synced` again, or 0. */
    int64_t due_ms;
    /* Resyncs are numbered from 1: the latest sent, and the latest that read a member list. */
    uint64_t last_sent_number, last_successful_number;
    /* How many roster entries had an expired session, and so no znodes, at the latest resync. */
    size_t cleared_roster_count;
    /* Some mount expired while the record was ROUND_OPEN, and it has not changed state since. */
    bool may_have_dead_tickets;
};

/* What this mount's latest multi for its members showed. */
struct commit_results {
    struct store_stat tickets_stat, names_stat;
    /* Also updated by a resync. 0 from a change of the record's state until either happens. */
    size_t ticket_count;
    /* The `children_zxid` of `names` while its children were exactly the roster, or 0. */
    int64_t roster_zxid;
};

struct transition_state {
    /* This mount's multi was the last of its phase, so it is the one to start or close the round.
     */
    bool may_start, may_close;
    /* The batch in flight, or else the latest, was sent for one of those two. */
    bool is_in_flight;
    /* rounds_send_speculative_close() followed the latest multi. */
    bool has_speculative_close;
};

/* See batching.h. */
struct batching {
    /* When the multi is due, if it has only leaves or if it has joins or finishes. */
    int64_t leaves_due_ms, arrivals_due_ms;
    /* Joins and finishes since the latest multi. */
    ptrdiff_t queued_op_count;
    /* The local members of the latest running round. */
    ptrdiff_t previous_member_count;
    /* Local members have arrived concurrently, and no delay has expired since. */
    bool expects_burst;
};

/* See name_budget.h. */
struct name_budget {
    /* Of the tickets ever created for the gathering round, those whose names are known. */
    uint32_t known_creation_count;
    /* At least the total length of the names of those that still exist. */
    size_t known_bytes;
};

/* What refused writes have shown. They apply until the object's backoff ends; see refusals.h. */
enum write_restriction : unsigned {
    WRITES_CREATE_NOTHING = 1,
    WRITES_KEEP_LENGTH = 2,
    /* No form of the write is accepted, so this mount sends only those of calls. */
    WRITES_SUSPENDED = 4,
};

/* The ops of transaction_add_record_read(). */
struct record_read {
    const struct op *notify_watch, *record;
};

/* The ops of the object's batch in flight whose results are used. Whoever sends the batch assigns
 * the whole struct, so an op that the batch lacks is nullptr. They are freed after the reply. */
struct barrier_ops {
    /* The check or write of the record with which a multi begins. */
    const struct op *precondition;
    struct record_read record_read;
    /* Stats and reads. `record_stat` precedes the others, and `names_stat` follows the listings. */
    const struct op *record_stat, *data_znode, *names_listing, *tickets_listing, *names_stat,
        *tickets_stat, *expect, *registry_listing, *first_ticket_stat;
    /* For commit.c: the writes whose results have the numbers of children, and a watch without a
     * read of the record. */
    const struct op *tickets_write, *names_write, *notify_watch;
};

struct barrier {
    struct object object;

    struct record record;
    struct store_stat record_stat;
    /* Of the data znode, whose name is `record.id`. nullptr until the record has been read. A
     * continuation can find it nullptr while `object.exists`, if a mkdir that shared its refresh
     * has committed first; it must then refresh again before it writes. */
    char *data_path;
    /* The output of `ready`, or nullptr until it is needed. */
    struct shared_buffer *roster_lines;
    struct expect_list expect;
    struct member_list member_list;

    struct barrier_cache cache;
    struct resync_state resync;
    struct commit_results committed;
    struct transition_state transition;
    struct batching batching;
    struct name_budget name_budget;
    struct barrier_ops ops;
    /* A set of enum write_restriction, and the cause of WRITES_SUSPENDED. */
    unsigned write_restrictions;
    struct error write_error;

    /* A hash table of the local members by name. */
    struct member *members;
    /* Those that may have something to send, in order of arrival; and those in MEMBER_STALE. */
    struct member *pending_members, *stale_members;
    struct member_counts counts;

    struct call *ready_waiters, *done_waiters;
    /* Lock calls that wait for a valid lease, or for their member to rejoin. */
    struct call *deferred_locks;
    /* Subscribed while there are `deferred_locks`. */
    struct lease_listener lease_listener;
};

/* What `status` shows. */
enum barrier_phase : uint8_t {
    PHASE_IDLE,
    PHASE_GATHERING,
    PHASE_RUNNING,
    PHASE_DONE,
    PHASE_BROKEN,
};

static inline struct barrier *barrier_from_object(const struct object *object)
{
    return CONTAINER_OF(object, struct barrier, object);
}

static inline struct barrier *barrier_from_call(const struct call *call)
{
    return barrier_from_object(call->object);
}

/* None of these three requests a scheduler pass. One follows every reply and event anyway. */
void barrier_invalidate_record(struct barrier *barrier);
void barrier_mark_unsynced(struct barrier *barrier);
void barrier_require_resync(struct barrier *barrier);
/* For a barrier that no longer exists: it is not synced, and needs no repair. */
void barrier_reset_resync(struct barrier *barrier);
/* Clears `may_start` and `may_close`. */
void barrier_clear_due_transitions(struct barrier *barrier);

/* Whether the cached record, with no further read, determines the local members' outcomes. */
bool barrier_is_cache_current(const struct barrier *barrier);
bool barrier_is_session_alive(const struct barrier *barrier, uint64_t session);
/* How many entries of `record->roster` have an expired session. */
size_t barrier_count_dead_in_roster(const struct barrier *barrier, const struct record *record);

/* The local member of that name, in any state, or nullptr. */
struct member *barrier_get_member(const struct barrier *barrier, const char *name);
/* The same for `call->entry_name`, but nullptr unless member_is_present(). */
struct member *barrier_get_present_member(const struct call *call);
/* Whether users see it as a file on this mount. `member` may be nullptr. */
bool member_is_present(const struct member *member);
/* Whether it is joining or rejoining. */
bool member_needs_admission(const struct member *member);

/* These three read `member_list`. An entry is a member unless its ticket is not admitted, or it is
 * this mount's and its local member is not present. */
bool barrier_is_entry_member(const struct barrier *barrier, const struct member_entry *entry);
/* The entry of that name if it is a member, or nullptr. */
const struct member_entry *barrier_get_member_entry(const struct barrier *barrier,
                                                    const char *name);
enum barrier_phase barrier_get_phase(const struct barrier *barrier);
