#include "recipes/barrier/rounds.h"

#include <errno.h>
#include <stdlib.h>

#include "recipes/barrier/cache.h"
#include "recipes/barrier/paths.h"
#include "recipes/barrier/transaction.h"
#include "recipes/runtime/mount_registry.h"

static void on_multi_reply(struct object *object, struct batch *batch)
{
    struct barrier *barrier = barrier_from_object(object);
    if (batch->failed_op)
        barrier_require_resync(barrier);
    barrier_handle_write_reply(barrier, batch);
}

static void send_multi(struct barrier *barrier, struct batch *batch, const struct op *precondition)
{
    barrier->ops = (struct barrier_ops){.precondition = precondition};
    object_send_batch(&barrier->object, batch, on_multi_reply);
}

/* The batch also reads the new record, unless this mount's own watch will report it. */
static void send_transition(struct barrier *barrier, struct batch *batch,
                            struct record_update update)
{
    barrier->ops = (struct barrier_ops){.precondition = update.precondition};
    if (!update.is_default_transition || barrier->cache.state != CACHE_WATCHED)
        barrier->ops.record_read = transaction_add_record_read(barrier, batch);
    object_send_batch(&barrier->object, batch, on_multi_reply);
}

/* Entries with tickets come first, so the result has a ticket if any dead member has one. */
static const struct member_entry *find_first_dead(const struct barrier *barrier,
                                                  const struct member_list *member_list)
{
    for (size_t i = 0; i < member_list->count; i++)
        if (!barrier_is_session_alive(barrier, member_list->entries[i].session))
            return &member_list->entries[i];
    return nullptr;
}

bool rounds_has_dead_member(const struct barrier *barrier)
{
    return find_first_dead(barrier, &barrier->member_list) != nullptr;
}

bool rounds_clear_dead_members(struct barrier *barrier)
{
    const struct member_list *member_list = &barrier->member_list;
    const struct member_entry *first_dead = find_first_dead(barrier, member_list);
    if (!first_dead)
        return false;
    struct batch *batch = batch_new();
    bool deletes_finished_member = false;
    const struct member_entry *end = member_list->entries + member_list->count;
    for (const struct member_entry *entry = first_dead; entry < end && !batch_is_full(batch);
         entry++) {
        if (!barrier_is_session_alive(barrier, entry->session)) {
            transaction_add_member_delete(barrier, batch, entry);
            deletes_finished_member |= !entry->ticket;
        }
    }
    const struct op *precondition;
    if (barrier->record.state == ROUND_RUNNING && first_dead->ticket) {
        AUTO_FREE char *reason =
            xasprintf("%s was lost with its mount without finishing", first_dead->name);
        struct record record = barrier->record;
        record_fail_round(&record, EOWNERDEAD, reason);
        precondition = transaction_add_record_update(barrier, batch, &record).precondition;
    } else {
        precondition = transaction_add_version_check(barrier, batch);
    }
    /* A name znode does not identify its session. Another mount may have deleted it already, and a
     * new member have joined with that name. */
    transaction_add_tickets_write(
        barrier, batch, deletes_finished_member ? member_list->tickets_stat.version : ANY_VERSION);
    transaction_add_capacity_notification(barrier, batch);
    send_multi(barrier, batch, precondition);
    return true;
}

/* The admitted members in the order of `expect`, or else by name. The caller frees the array. */
static struct roster_entry *create_roster(const struct barrier *barrier,
                                          const struct member_list *member_list)
{
    size_t count = member_list->admitted_count;
    struct roster_entry *roster = xcalloc(count, sizeof *roster);
    bool matches_expect = barrier->expect.count == count;
    for (size_t i = 0; matches_expect && i < count; i++) {
        const struct member_entry *entry =
            member_list_find(member_list, barrier->expect.entries[i].name);
        matches_expect = entry && entry->admission == ADMISSION_ADMITTED;
        if (matches_expect)
            roster[i] = (struct roster_entry){entry->session, entry->name};
    }
    if (matches_expect)
        return roster;
    for (size_t i = 0; i < count; i++)
        roster[i] =
            (struct roster_entry){member_list->entries[i].session, member_list->entries[i].name};
    qsort(roster, count, sizeof *roster, roster_entry_compare);
    return roster;
}

static void start_round(struct barrier *barrier, const struct member_list *member_list)
{
    assert(barrier->record.state == ROUND_OPEN &&
           member_list->admitted_count == barrier->record.size);
    struct batch *batch = batch_new();
    size_t remaining_count = member_list->ticket_count;
    while (remaining_count > member_list->admitted_count && !batch_is_full(batch))
        transaction_add_member_delete(barrier, batch, &member_list->entries[--remaining_count]);
    transaction_add_tickets_write(barrier, batch, member_list->tickets_stat.version);
    /* If the excess tickets do not fit in one multi, the one that deletes the last of them starts
     * the round. */
    if (remaining_count > member_list->admitted_count) {
        barrier_require_resync(barrier);
        send_multi(barrier, batch, transaction_add_version_check(barrier, batch));
        return;
    }
    AUTO_FREE struct roster_entry *roster = create_roster(barrier, member_list);
    struct record record = barrier->record;
    record_start(&record);
    record.roster = roster;
    record.roster_count = member_list->admitted_count;
    send_transition(barrier, batch, transaction_add_record_update(barrier, batch, &record));
}

static void close_round(struct barrier *barrier)
{
    struct batch *batch = batch_new();
    send_transition(barrier, batch, transaction_add_close(barrier, batch));
}

/* A close that was refused may have been due. A resync repeats it in a form that the quota allows.
 */
static void on_speculative_close_reply(struct batch *batch)
{
    struct barrier *barrier = barrier_from_object(batch->context);
    if (!batch->is_connection_lost && batch->failed_op &&
        store_result_to_error(batch->failed_op->result).code) {
        barrier_mark_unsynced(barrier);
        barrier_require_resync(barrier);
        object_schedule(&barrier->object);
    }
    object_unref(&barrier->object);
}

void rounds_send_speculative_close(struct barrier *barrier)
{
    /* With a restriction, the close might lack the op that fails while a ticket is left. */
    assert(barrier->object.has_batch_in_flight && !barrier->write_restrictions);
    struct batch *batch = batch_new();
    transaction_add_close(barrier, batch);
    batch_send(barrier->object.runtime->store, batch, on_speculative_close_reply,
               object_ref(&barrier->object));
}

static bool has_obsolete_ticket(const struct barrier *barrier)
{
    for (const struct member *member = barrier->pending_members; member; member = member->next)
        if (member->ticket && member->is_ticket_obsolete)
            return true;
    return false;
}

/* A cancelled join must not count, so its ticket is deleted first. Past a byte quota, a start would
 * use up the padding that a failure of the round needs. */
static bool can_write_start(const struct barrier *barrier)
{
    return !has_obsolete_ticket(barrier) &&
           !(barrier->write_restrictions & (WRITES_KEEP_LENGTH | WRITES_SUSPENDED));
}

/* Returns whether it sent a batch. */
static bool start_round_if_due(struct barrier *barrier, const struct member_list *member_list,
                               size_t name_count)
{
    const struct record *record = &barrier->record;
    bool is_due = record->state == ROUND_OPEN && record->size &&
                  member_list->admitted_count == record->size &&
                  name_count == member_list->ticket_count && can_write_start(barrier);
    if (is_due && barrier->counts.provisional) {
        barrier->transition.may_start = true;
        /* `member_list` may be newer than `committed.names_stat`, which can_restart_round() reads.
         */
        barrier->committed.roster_zxid = 0;
        return false;
    }
    if (is_due)
        start_round(barrier, member_list);
    return is_due;
}

bool rounds_advance(struct barrier *barrier)
{
    const struct member_list *member_list = &barrier->member_list;
    enum round_state state = barrier->record.state;
    if (barrier->write_restrictions & WRITES_SUSPENDED)
        return false;
    if (state == ROUND_OPEN)
        return start_round_if_due(barrier, member_list, member_list->count);
    bool is_over = state == ROUND_RUNNING ? !member_list->ticket_count : !member_list->count;
    if (is_over)
        close_round(barrier);
    return is_over;
}

/* Whether the record and the mount registry are current enough to start a round without a resync.
 */
static bool is_membership_current(const struct barrier *barrier)
{
    return barrier->cache.state == CACHE_WATCHED && barrier->resync.is_synced &&
           mount_registry_is_current(barrier->object.runtime->registry);
}

void rounds_start_from_listing(struct barrier *barrier, const struct op *tickets_listing,
                               size_t name_count)
{
    assert(tickets_listing->kind == OP_LIST && !barrier->object.has_batch_in_flight);
    struct member_list member_list = {};
    barrier->transition.may_start = false;
    if (tickets_listing->result == STORE_OK && is_membership_current(barrier) &&
        member_list_parse(&member_list, &barrier->record, tickets_listing, nullptr) &&
        !find_first_dead(barrier, &member_list))
        start_round_if_due(barrier, &member_list, name_count);
    else
        barrier_require_resync(barrier);
    member_list_free(&member_list);
    barrier->transition.is_in_flight = barrier->object.has_batch_in_flight;
}

static void on_tickets_listing_reply(struct object *object, struct batch *)
{
    struct barrier *barrier = barrier_from_object(object);
    const struct op *names = barrier->ops.names_stat;
    if (names->result == STORE_OK)
        rounds_start_from_listing(barrier, barrier->ops.tickets_listing,
                                  (size_t)names->stat.child_count);
    else
        barrier_require_resync(barrier);
}

static void send_tickets_listing(struct barrier *barrier)
{
    struct batch *batch = batch_new();
    barrier->ops = (struct barrier_ops){};
    barrier->ops.tickets_listing = batch_list(batch, 0, TICKETS_PATH, barrier->data_path);
    barrier->ops.names_stat = batch_stat(batch, 0, NAMES_PATH, barrier->data_path);
    object_send_batch(&barrier->object, batch, on_tickets_listing_reply);
}

/* If no name znode was created or deleted since the previous round, its roster holds the tickets,
 * and no listing is needed. */
static bool can_restart_round(const struct barrier *barrier)
{
    const struct commit_results *committed = &barrier->committed;
    return committed->roster_zxid &&
           committed->names_stat.children_zxid == committed->roster_zxid &&
           is_membership_current(barrier) && can_write_start(barrier) &&
           !barrier_count_dead_in_roster(barrier, &barrier->record);
}

static void begin_start(struct barrier *barrier)
{
    struct record record = barrier->record;
    if (!can_restart_round(barrier) || !record_advance(&record)) {
        send_tickets_listing(barrier);
        return;
    }
    struct batch *batch = batch_new();
    batch_check(batch, barrier->committed.tickets_stat.version, TICKETS_PATH, barrier->data_path);
    send_transition(barrier, batch, transaction_add_record_update(barrier, batch, &record));
}

bool rounds_send_pending(struct barrier *barrier)
{
    struct transition_state *transition = &barrier->transition;
    if (transition->may_start && barrier->counts.provisional)
        return false;
    if (transition->may_close)
        close_round(barrier);
    else if (transition->may_start)
        begin_start(barrier);
    barrier_clear_due_transitions(barrier);
    transition->is_in_flight = barrier->object.has_batch_in_flight;
    return transition->is_in_flight;
}
