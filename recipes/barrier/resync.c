#include "recipes/barrier/resync.h"

#include <errno.h>

#include "recipes/barrier/cache.h"
#include "recipes/barrier/name_budget.h"
#include "recipes/barrier/paths.h"
#include "recipes/barrier/reconcile.h"
#include "recipes/barrier/refusals.h"
#include "recipes/barrier/rounds.h"
#include "recipes/barrier/transaction.h"
#include "recipes/barrier/wait.h"
#include "recipes/runtime/mount_registry.h"
#include "recipes/runtime/scheduler.h"

/* Up to this many members, a resync costs about as much as a validation. */
constexpr size_t SMALL_MEMBER_LIST_COUNT = 16;
/* The children of the data znode, without the notify znode. */
constexpr int32_t PERMANENT_CHILD_COUNT = 3;

static bool requires_details(unsigned refresh_flags)
{
    return (refresh_flags & REFRESH_DETAILS) == REFRESH_DETAILS;
}

static void on_details_reply(struct object *object, struct batch *batch)
{
    struct barrier *barrier = barrier_from_object(object);
    const struct op *ticket = barrier->ops.first_ticket_stat;
    barrier->cache.first_arrival_ms = ticket->result == STORE_OK ? ticket->stat.created_ms : 0;
    mount_registry_apply_host_reads(object->runtime->registry, batch);
    object_complete_refresh(object);
}

static void send_details_read(struct barrier *barrier)
{
    const struct member_list *member_list = &barrier->member_list;
    struct batch *batch = batch_new();
    /* Without a ticket, the stat of `tickets` only keeps the batch from being empty. */
    barrier->ops = (struct barrier_ops){
        .first_ticket_stat = member_list->ticket_count
                                 ? batch_stat(batch, 0, TICKET_PATH, barrier->data_path,
                                              member_list->entries[0].ticket)
                                 : batch_stat(batch, 0, TICKETS_PATH, barrier->data_path),
    };
    for (size_t i = 0; i < member_list->count; i++)
        mount_registry_add_host_read(barrier->object.runtime->registry, batch,
                                     member_list->entries[i].session);
    object_send_batch(&barrier->object, batch, on_details_reply);
}

/* Whether the record, which was read last, had not changed since the batch's first read. */
static bool is_record_stable(const struct barrier *barrier)
{
    const struct op *stat = barrier->ops.record_stat;
    return stat && stat->stat.modified_zxid == barrier->record_stat.modified_zxid;
}

/* Another mount's write can fall between two reads. A member that left between the listings of
 * `names` and `tickets` would appear to have finished. */
static bool are_reads_consistent(const struct barrier *barrier)
{
    const struct barrier_ops *ops = &barrier->ops;
    uint64_t expect_version = barrier->record.expect_version;
    bool has_expect = !expect_version || expect_version == barrier->expect.version || ops->expect;
    return is_record_stable(barrier) && has_expect &&
           (ops->names_listing->result != STORE_OK ||
            count_deleted_children(&ops->names_listing->stat) ==
                count_deleted_children(&ops->names_stat->stat));
}

static struct error check_reads(const struct barrier *barrier)
{
    const struct barrier_ops *ops = &barrier->ops;
    const struct op *reads[] = {
        ops->record_stat,
        ops->data_znode,
        ops->names_listing,
        ops->tickets_listing,
        ops->names_stat,
        ops->expect,
        barrier->record.no_notify ? nullptr : ops->record_read.notify_watch,
    };
    for (size_t i = 0; i < COUNT_OF(reads); i++)
        if (reads[i] && reads[i]->result != STORE_OK)
            return reads[i]->result == STORE_NO_NODE ? corrupt_barrier_error
                                                     : store_result_to_error(reads[i]->result);
    return NO_ERROR;
}

/* Parses `expect` and the member list. */
static struct error parse_reads(struct barrier *barrier)
{
    const struct record *record = &barrier->record;
    const struct barrier_ops *ops = &barrier->ops;
    struct error error = check_reads(barrier);
    if (error.code)
        return error;
    if (!record->expect_version)
        expect_list_free(&barrier->expect);
    else if (ops->expect && !expect_list_parse(&barrier->expect, record->expect_version,
                                               record->size, &ops->expect->data))
        return corrupt_barrier_error;
    bool is_valid =
        ops->data_znode->stat.child_count == PERMANENT_CHILD_COUNT + !record->no_notify &&
        member_list_parse(&barrier->member_list, record, ops->tickets_listing, ops->names_listing);
    return is_valid ? NO_ERROR : corrupt_barrier_error;
}

static void record_member_list_time(struct barrier *barrier)
{
    barrier->cache.member_list_read_ms = barrier->cache.names_known_ms =
        object_get_time_ms(&barrier->object);
}

/* Acts on a new member list. Returns true if that sent a multi, so another resync must follow. */
static bool repair_barrier(struct barrier *barrier)
{
    name_budget_set_from_member_list(barrier);
    record_member_list_time(barrier);
    barrier->committed.ticket_count = barrier->member_list.ticket_count;
    barrier->resync.last_successful_number = barrier->resync.last_sent_number;
    barrier_clear_due_transitions(barrier);
    /* Before reconciling, since this mount's own previous session may be among the dead. */
    if (rounds_clear_dead_members(barrier))
        return true;
    barrier->resync.cleared_roster_count = barrier_count_dead_in_roster(barrier, &barrier->record);
    reconcile_members(barrier);
    return rounds_advance(barrier);
}

static void on_resync_reply(struct object *object, struct batch *)
{
    struct barrier *barrier = barrier_from_object(object);
    uint64_t expected_id = barrier->record.id;
    /* Only an event since the batch was sent calls for another resync; its own results do not. */
    bool was_synced = barrier->resync.is_synced;
    barrier->resync.is_in_flight = false;
    if (barrier->ops.registry_listing)
        mount_registry_apply_listing(object->runtime->registry, barrier->ops.registry_listing);
    if (!barrier_apply_record_read(barrier))
        return;
    barrier_mark_unsynced(barrier);
    if (barrier->record.id != expected_id || !are_reads_consistent(barrier))
        return;
    struct error error = parse_reads(barrier);
    if (error.code == EBADMSG) {
        barrier_set_unavailable(barrier, error);
        return;
    }
    if (!error.code && barrier->write_restrictions & WRITES_SUSPENDED &&
        rounds_has_dead_member(barrier))
        error = barrier->write_error;
    if (error.code) {
        refusals_fail_cache(barrier, error);
        return;
    }
    barrier->resync.is_required = repair_barrier(barrier);
    if (barrier->resync.is_required)
        return;
    barrier->resync.is_synced = was_synced;
    barrier->cache.is_member_list_reusable =
        barrier->member_list.admitted_count == barrier->member_list.ticket_count;
    if (requires_details(object->refresh_flags)) {
        barrier_update_waiters(barrier);
        send_details_read(barrier);
    } else {
        barrier_complete_read(barrier);
    }
}

static bool needs_capacity_watch(const struct barrier *barrier)
{
    for (const struct member *member = barrier->pending_members; member; member = member->next)
        if (member_needs_admission(member))
            return true;
    return barrier->counts.needing_resync > 0;
}

static void add_resync_reads(struct barrier *barrier, struct batch *batch)
{
    const char *data_path = barrier->data_path;
    struct barrier_ops *ops = &barrier->ops;
    bool needs_watch = needs_capacity_watch(barrier);
    barrier->cache.is_capacity_watched |= needs_watch;
    ops->record_stat = batch_stat(batch, 0, "%s", barrier->object.path);
    ops->data_znode = batch_get(batch, needs_watch ? OP_WATCH : 0, "%s", data_path);
    ops->names_listing = batch_list(batch, 0, NAMES_PATH, data_path);
    ops->tickets_listing = batch_list(batch, 0, TICKETS_PATH, data_path);
    ops->names_stat = batch_stat(batch, 0, NAMES_PATH, data_path);
    if (barrier->record.expect_version && barrier->record.expect_version != barrier->expect.version)
        ops->expect = batch_get(batch, 0, EXPECT_PATH, data_path);
    ops->registry_listing = mount_registry_add_listing(batch);
}

void resync_send(struct barrier *barrier, struct batch *batch)
{
    struct resync_state *resync = &barrier->resync;
    if (!batch->ops)
        batch_sync(batch);
    resync->is_in_flight = !resync->is_synced;
    /* Set now, so that an event before the reply clears it. */
    resync->is_synced = true;
    resync->due_ms = 0;
    resync->last_sent_number++;
    barrier->cache.is_member_list_reusable = false;
    barrier->ops = (struct barrier_ops){};
    /* The first resync only reads the record, whose id is part of the other paths. */
    if (barrier->data_path)
        add_resync_reads(barrier, batch);
    barrier->ops.record_read = transaction_add_record_read(barrier, batch);
    object_send_batch(&barrier->object, batch, on_resync_reply);
}

bool resync_can_reuse_member_list(const struct barrier *barrier, unsigned refresh_flags)
{
    return barrier->resync.is_synced && barrier->cache.is_member_list_reusable &&
           barrier->member_list.count > SMALL_MEMBER_LIST_COUNT && !requires_details(refresh_flags);
}

static void on_validation_reply(struct object *object, struct batch *)
{
    struct barrier *barrier = barrier_from_object(object);
    const struct op *tickets = barrier->ops.tickets_stat;
    if (!barrier_apply_record_read(barrier))
        return;
    /* Every multi that adds or removes a name or a ticket changes the version of `tickets`. */
    barrier->cache.is_member_list_reusable &=
        is_record_stable(barrier) && tickets->result == STORE_OK &&
        tickets->stat.version == barrier->member_list.tickets_stat.version &&
        mount_registry_is_current(object->runtime->registry) && !rounds_has_dead_member(barrier);
    if (!resync_can_reuse_member_list(barrier, object->refresh_flags))
        return;
    record_member_list_time(barrier);
    barrier->resync.is_required = false;
    barrier_complete_read(barrier);
}

void resync_send_validation(struct barrier *barrier, struct batch *batch)
{
    assert(barrier->data_path && barrier->cache.is_member_list_reusable);
    if (!batch->ops)
        batch_sync(batch);
    barrier->ops = (struct barrier_ops){};
    barrier->ops.record_stat = batch_stat(batch, 0, "%s", barrier->object.path);
    barrier->ops.tickets_stat = batch_stat(batch, 0, TICKETS_PATH, barrier->data_path);
    barrier->ops.record_read = transaction_add_record_read(barrier, batch);
    object_send_batch(&barrier->object, batch, on_validation_reply);
}
