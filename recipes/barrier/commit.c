#include "recipes/barrier/commit.h"

#include <errno.h>
#include <string.h>
#include <utlist.h>

#include "recipes/barrier/batching.h"
#include "recipes/barrier/cache.h"
#include "recipes/barrier/join.h"
#include "recipes/barrier/members.h"
#include "recipes/barrier/name_budget.h"
#include "recipes/barrier/paths.h"
#include "recipes/barrier/rounds.h"
#include "recipes/barrier/transaction.h"
#include "recipes/barrier/wait.h"
#include "recipes/barrier/watch.h"
#include "recipes/base/names.h"
#include "recipes/runtime/mount_registry.h"

/* Up to this size, each mount also sends what it would need if its multi were the last of the
 * phase. That costs less than the round trip that it saves. */
constexpr uint64_t SMALL_ROUND_SIZE = 16;

/* A multi under construction. One op for each member has that member as its tag. */
struct commit {
    struct barrier *barrier;
    struct batch *batch;
    /* How many more tickets the round can admit, as far as is known. */
    size_t free_count;
    size_t finish_count;
    /* It deletes a ticket of a round that has not started. */
    bool has_withdrawal;
    bool changes_names;
    /* It joins with a name so long that `size` such names would exceed the byte limit. */
    bool has_long_name;
    /* The first member that leaves the running round without finishing, or nullptr. */
    const struct member *failing_member;
};

/* The reply. */

static bool is_record_updated(const struct barrier *barrier)
{
    return barrier->ops.precondition->kind == OP_SET;
}

/* `position` is the ticket's among all tickets, from 1. */
static void apply_join(struct barrier *barrier, struct member *member, struct op *ticket_creation,
                       size_t position)
{
    const struct record *record = &barrier->record;
    assert(!member->ticket && ticket_creation->created);
    member->has_name_znode = true;
    member->ticket = ticket_creation->created;
    ticket_creation->created = nullptr;
    /* Once a long name has joined, only the member list shows whether this one fits. */
    bool may_exceed_byte_limit = position > MAX_MEMBER_NAME_TOTAL_BYTES / NAME_MAX_BYTES &&
                                 (record->needs_size_check || is_record_updated(barrier)) &&
                                 name_budget_may_be_exceeded(barrier);
    if (position > record->size || may_exceed_byte_limit) {
        member_set_excess(barrier, member, true);
        barrier_mark_unsynced(barrier);
    } else if (!member->is_ticket_obsolete) {
        member_admit(barrier, member, record->round + 1);
    }
}

static void apply_member_ops(struct barrier *barrier, struct batch *batch)
{
    size_t later_join_count = 0;
    for (const struct op *op = batch->ops; op; op = op->next) {
        const struct member *member = op->tag;
        if (member && member->op_in_flight == MEMBER_OP_JOIN) {
            name_budget_add_ticket(barrier, member->name);
            later_join_count++;
        }
    }
    for (struct op *op = batch->ops; op; op = op->next) {
        struct member *member = op->tag;
        if (!member)
            continue;
        if (member->op_in_flight == MEMBER_OP_JOIN) {
            apply_join(barrier, member, op, barrier->committed.ticket_count - --later_join_count);
        } else if (member->op_in_flight == MEMBER_OP_LEAVE) {
            member_clear_znodes(member);
            member_set_excess(barrier, member, false);
            calls_succeed(&member->leaves);
        } else {
            assert(member->op_in_flight == MEMBER_OP_FINISH);
            member_clear_ticket(member);
            if (member->state == MEMBER_JOINED)
                member_finish(barrier, member);
        }
    }
}

static void apply_results(struct barrier *barrier, struct batch *batch)
{
    const struct record *record = &barrier->record;
    struct commit_results *committed = &barrier->committed;
    struct transition_state *transition = &barrier->transition;
    barrier->cache.is_member_list_reusable = false;
    committed->tickets_stat = barrier->ops.tickets_write->stat;
    committed->names_stat = barrier->ops.names_write->stat;
    committed->ticket_count = (size_t)committed->tickets_stat.child_count;
    apply_member_ops(barrier, batch);

    size_t name_count = (size_t)committed->names_stat.child_count;
    bool has_finished_members = name_count != committed->ticket_count;
    /* No name is added while a round runs, so `size` names are exactly the roster. */
    if (record->state == ROUND_RUNNING && name_count == record->size)
        committed->roster_zxid = committed->names_stat.children_zxid;
    if (record->state == ROUND_OPEN)
        transition->may_start = committed->ticket_count >= record->size && !has_finished_members;
    else if (record->state == ROUND_BROKEN || is_record_updated(barrier))
        transition->may_close = !committed->ticket_count && !has_finished_members;
    else
        transition->may_close = !committed->ticket_count && !transition->has_speculative_close;
}

static void on_commit_reply(struct object *object, struct batch *batch)
{
    struct barrier *barrier = barrier_from_object(object);
    const struct commit_results *committed = &barrier->committed;
    if (!batch->failed_op)
        apply_results(barrier, batch);
    for (const struct op *op = batch->ops; op; op = op->next)
        if (op->tag)
            ((struct member *)op->tag)->op_in_flight = MEMBER_OP_NONE;
    /* Reading the new record clears `may_close`, so a resync must find the close. */
    if (is_record_updated(barrier) && barrier->transition.may_close)
        barrier_require_resync(barrier);
    if (barrier->ops.notify_watch)
        watch_on_set(barrier, barrier->ops.notify_watch,
                     batch->failed_op ? 0 : committed->tickets_stat.modified_zxid);
    barrier_handle_write_reply(barrier, batch);
    const struct op *listing = barrier->ops.tickets_listing;
    if (barrier->transition.may_start && !batch->failed_op && listing &&
        listing->stat.version == committed->tickets_stat.version)
        rounds_start_from_listing(barrier, listing, (size_t)committed->names_stat.child_count);
}

/* The request. */

static enum member_op choose_member_op(const struct commit *commit, const struct member *member)
{
    const struct barrier *barrier = commit->barrier;
    enum round_state state = barrier->record.state;
    if (member->ticket && member->is_ticket_obsolete)
        return MEMBER_OP_LEAVE;
    if (member->ticket)
        return member->finishes && state == ROUND_RUNNING ? MEMBER_OP_FINISH : MEMBER_OP_NONE;
    /* A rejoin that a quota refuses has no call to fail, and would block the leaves in its multi.
     */
    bool is_backing_off = member->state == MEMBER_REJOINING && barrier->write_restrictions;
    if (member_needs_admission(member) && state == ROUND_OPEN && commit->free_count &&
        member->name_status != NAME_CONFLICT && !is_backing_off)
        return MEMBER_OP_JOIN;
    if (member->has_name_znode && member->state != MEMBER_FINISHED)
        return MEMBER_OP_LEAVE;
    return member_needs_admission(member) ? MEMBER_OP_WAIT : MEMBER_OP_NONE;
}

static void add_join(struct commit *commit, struct member *member)
{
    const struct barrier *barrier = commit->barrier;
    assert(commit->free_count && barrier->record.size);
    if (!member->has_name_znode) {
        batch_create(commit->batch, 0, nullptr, NAME_PATH, barrier->data_path,
                     member->encoded_name);
        commit->changes_names = true;
    }
    struct op *op =
        batch_create(commit->batch, OP_SEQUENTIAL, nullptr, TICKETS_PATH "/" PRI_SESSION ".%s.",
                     barrier->data_path, barrier->object.runtime->session, member->encoded_name);
    op->tag = member;
    member->op_in_flight = MEMBER_OP_JOIN;
    member->is_ticket_obsolete = false;
    commit->free_count--;
    commit->has_long_name |=
        strlen(member->name) > MAX_MEMBER_NAME_TOTAL_BYTES / barrier->record.size;
}

static void add_finish(struct commit *commit, struct member *member)
{
    struct op *op = batch_delete(commit->batch, ANY_VERSION, TICKET_PATH,
                                 commit->barrier->data_path, member->ticket);
    op->tag = member;
    member->op_in_flight = MEMBER_OP_FINISH;
    member->was_finish_sent = true;
    commit->finish_count++;
}

static void add_leave(struct commit *commit, struct member *member)
{
    const struct barrier *barrier = commit->barrier;
    if (member->ticket) {
        batch_delete(commit->batch, ANY_VERSION, TICKET_PATH, barrier->data_path, member->ticket);
        commit->has_withdrawal |= barrier->record.state == ROUND_OPEN;
        if (barrier->record.state == ROUND_RUNNING && !commit->failing_member)
            commit->failing_member = member;
    }
    struct op *op = batch_delete(commit->batch, ANY_VERSION, NAME_PATH, barrier->data_path,
                                 member->encoded_name);
    op->tag = member;
    member->op_in_flight = MEMBER_OP_LEAVE;
    commit->changes_names = true;
}

/* A blocked join needs one resync: to detect a name conflict, and to set the capacity watch. */
static void block_join(struct barrier *barrier, struct member *member)
{
    calls_succeed(&member->leaves);
    barrier->cache.watch_due_ms = 0;
    bool needs_capacity_watch =
        barrier->record.state == ROUND_OPEN && !barrier->cache.is_capacity_watched;
    if (member->name_status == NAME_UNCHECKED ||
        (member->name_status == NAME_AVAILABLE && needs_capacity_watch)) {
        barrier_mark_unsynced(barrier);
        object_schedule(&barrier->object);
    }
}

/* Ends the joins and finishes that the current record rules out. */
static void reject_invalid_ops(struct barrier *barrier, struct member *member)
{
    if (member_needs_admission(member) && !member->ticket)
        barrier_validate_joins(barrier, member);
    int error_code = member->finishes ? record_get_round_error(&barrier->record, member->round) : 0;
    while (error_code && member->finishes)
        barrier_fail_for_round(member->finishes, member->round, error_code);
}

static void add_member_ops(struct commit *commit)
{
    struct barrier *barrier = commit->barrier;
    struct member *member, *next;
    DL_FOREACH_SAFE (barrier->pending_members, member, next) {
        if (batch_is_full(commit->batch))
            break;
        assert(member->op_in_flight == MEMBER_OP_NONE);
        reject_invalid_ops(barrier, member);
        switch (choose_member_op(commit, member)) {
        case MEMBER_OP_NONE:
            member_clear_pending(barrier, member);
            break;
        case MEMBER_OP_WAIT:
            block_join(barrier, member);
            break;
        case MEMBER_OP_JOIN:
            add_join(commit, member);
            break;
        case MEMBER_OP_FINISH:
            add_finish(commit, member);
            break;
        case MEMBER_OP_LEAVE:
            add_leave(commit, member);
            break;
        }
    }
}

/* While a round runs tickets are only deleted, so an earlier count of them is an upper bound. */
static bool deletes_all_tickets(const struct commit *commit)
{
    const struct barrier *barrier = commit->barrier;
    size_t known_count = barrier->committed.ticket_count;
    return commit->finish_count &&
           commit->finish_count == (known_count ? known_count : barrier->record.size);
}

/* Adds an update of the record if the members' ops require one, and otherwise a version check. */
static const struct op *add_precondition(const struct commit *commit)
{
    const struct barrier *barrier = commit->barrier;
    const struct member *failing_member = commit->failing_member;
    if (failing_member) {
        AUTO_FREE char *reason =
            xasprintf("%s on %s %s without finishing", failing_member->name,
                      barrier->object.runtime->host, failing_member->leave_reason);
        struct record record = barrier->record;
        record_fail_round(&record, EOWNERDEAD, reason);
        return transaction_add_record_update(barrier, commit->batch, &record).precondition;
    }
    if (deletes_all_tickets(commit) && !barrier->write_restrictions)
        return transaction_add_close(barrier, commit->batch).precondition;
    if (commit->has_long_name && !barrier->record.needs_size_check) {
        struct record record = barrier->record;
        record.needs_size_check = 1;
        return transaction_add_record_update(barrier, commit->batch, &record).precondition;
    }
    return transaction_add_version_check(barrier, commit->batch);
}

bool commit_send_pending(struct barrier *barrier)
{
    const struct record *record = &barrier->record;
    assert(barrier->resync.is_synced && barrier->cache.state != CACHE_INVALID);
    if (batching_delay_if_incomplete(barrier) || !barrier->pending_members)
        return false;

    struct batch *batch = batch_new();
    struct commit commit = {.barrier = barrier, .batch = batch};
    if (record->size > barrier->committed.ticket_count)
        commit.free_count = record->size - barrier->committed.ticket_count;
    add_member_ops(&commit);
    if (!batch->ops) {
        batch_free(batch);
        return false;
    }

    struct barrier_ops *ops = &barrier->ops;
    *ops = (struct barrier_ops){};
    ops->tickets_write = transaction_add_tickets_write(barrier, batch, ANY_VERSION);
    ops->names_write = batch_set(batch, ANY_VERSION, nullptr, NAMES_PATH, barrier->data_path);
    if (commit.has_withdrawal)
        transaction_add_capacity_notification(barrier, batch);
    ops->precondition = add_precondition(&commit);
    bool is_small_round = record->size <= SMALL_ROUND_SIZE;
    if (is_record_updated(barrier)) {
        ops->record_read = transaction_add_record_read(barrier, batch);
    } else {
        if (commit.changes_names && record->state == ROUND_OPEN && is_small_round)
            ops->tickets_listing = batch_list(batch, 0, TICKETS_PATH, barrier->data_path);
        if (barrier->cache.state == CACHE_UNWATCHED)
            ops->notify_watch = transaction_add_notify_watch(barrier, batch);
    }
    barrier->transition.has_speculative_close =
        is_small_round && !is_record_updated(barrier) && !barrier->write_restrictions &&
        commit.finish_count && (ptrdiff_t)commit.finish_count == barrier->counts.unfinished;
    object_send_batch(&barrier->object, batch, on_commit_reply);
    if (barrier->transition.has_speculative_close)
        rounds_send_speculative_close(barrier);
    return true;
}
