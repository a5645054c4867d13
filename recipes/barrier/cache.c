#include "recipes/barrier/cache.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "recipes/barrier/eviction_log.h"
#include "recipes/barrier/join.h"
#include "recipes/barrier/members.h"
#include "recipes/barrier/refusals.h"
#include "recipes/barrier/transaction.h"
#include "recipes/barrier/wait.h"
#include "recipes/runtime/scheduler.h"

const struct error corrupt_barrier_error = {
    EBADMSG, "its znodes are not those of a barrier; remove it with rmdir and make it again"};
static const struct error removed_error = {EIDRM,
                                           "the barrier was removed; make it again with mkdir"};

static void clear_record(struct barrier *barrier)
{
    record_free(&barrier->record);
    shared_buffer_unref(barrier->roster_lines);
    barrier->roster_lines = nullptr;
}

static void clear_barrier(struct barrier *barrier, struct error error)
{
    barrier_fail_waiters(barrier, error);
    struct member *member, *next;
    HASH_ITER (hh, barrier->members, member, next) {
        if (error.code == EIDRM)
            barrier_retry_unverified_joins(barrier, member);
        member_drop(barrier, member, error);
    }
    clear_record(barrier);
    expect_list_free(&barrier->expect);
    member_list_free(&barrier->member_list);
    free(barrier->data_path);
    barrier->data_path = nullptr;
    barrier_reset_resync(barrier);
    barrier_clear_due_transitions(barrier);
    barrier->cache.is_capacity_watched = false;
    barrier->cache.names_known_ms = 0;
    barrier->committed.roster_zxid = 0;
    barrier->name_budget = (struct name_budget){};
}

void barrier_set_unavailable(struct barrier *barrier, struct error error)
{
    barrier->object.exists = error.code != 0;
    barrier->object.error = error;
    barrier_invalidate_record(barrier);
    clear_barrier(barrier, error.code ? error : removed_error);
    if (barrier->object.is_refreshing)
        object_complete_refresh(&barrier->object);
}

/* Resets whatever was derived from `barrier->record` and does not hold for `next`. */
static void prepare_record_change(struct barrier *barrier, const struct record *next)
{
    const struct record *current = &barrier->record;
    struct resync_state *resync = &barrier->resync;
    bool is_same_round = next->round == current->round;
    if (next->expect_version != barrier->expect.version || barrier->counts.needing_resync)
        barrier_mark_unsynced(barrier);
    if (next->round_size != current->round_size || next->roster_count != current->roster_count)
        resync->cleared_roster_count = 0;
    if (is_same_round && next->state == current->state)
        return;
    barrier_clear_due_transitions(barrier);
    barrier->committed.ticket_count = 0;
    barrier->name_budget = (struct name_budget){};
    /* The mount that started the round may not have known of the expiry yet. */
    if (resync->may_have_dead_tickets &&
        (next->state != ROUND_RUNNING || barrier_count_dead_in_roster(barrier, next)))
        barrier_mark_unsynced(barrier);
    resync->may_have_dead_tickets = false;
    if (!is_same_round) {
        resync->cleared_roster_count = 0;
        barrier->committed.roster_zxid = 0;
    }
    /* No member can join a running round, and with local members its end is seen promptly. */
    if (current->state == ROUND_RUNNING && is_same_round && barrier->members)
        barrier->cache.names_known_ms = object_get_time_ms(&barrier->object);
    if (next->reason && (!is_same_round || !current->reason) && barrier->data_path)
        runtime_log(barrier->object.runtime, "round %" PRIu64 " of barrier %s broke: %s",
                    next->round, barrier->object.name, next->reason);
}

void barrier_apply_default_transition(struct barrier *barrier, const struct record *advanced)
{
    assert(advanced->storage == barrier->record.storage);
    prepare_record_change(barrier, advanced);
    barrier->record = *advanced;
    barrier->cache.is_member_list_reusable = false;
    barrier->record_stat.version++;
    /* Unknown, so the next read parses the record again. */
    barrier->record_stat.modified_zxid = 0;
    members_recount(barrier);
    if (barrier->resync.is_synced)
        barrier_update_waiters(barrier);
}

/* Whether `result` is an error that an immediate retry would repeat, on a barrier that may be
 * intact. */
static bool is_refusal(enum store_result result)
{
    return result != STORE_RETRIES_EXHAUSTED && store_result_to_error(result).code;
}

static struct error parse_record(struct record *record, const struct op *read)
{
    struct error error = barrier_record_parse(record, &read->data);
    if (error.code)
        return error.code == EBADMSG ? corrupt_barrier_error : error;
    /* The only child is the data znode. */
    if (read->stat.child_count == 1)
        return NO_ERROR;
    record_free(record);
    return corrupt_barrier_error;
}

/* Takes ownership of `record`, which was read with `stat`. */
static void replace_record(struct barrier *barrier, const struct record *record,
                           const struct store_stat *stat, bool is_watched)
{
    if (record->id != barrier->record.id)
        clear_barrier(barrier, removed_error);
    size_t eviction_count = eviction_log_count_replayable(barrier, record);
    if (record->evictions != barrier->record.evictions + eviction_count)
        barrier_mark_unsynced(barrier);
    barrier->cache.is_member_list_reusable &=
        (uint32_t)stat->version - (uint32_t)barrier->record_stat.version == eviction_count;
    prepare_record_change(barrier, record);
    clear_record(barrier);
    barrier->record = *record;
    barrier->record_stat = *stat;
    if (!barrier->data_path)
        barrier->data_path = object_get_data_path(&barrier->object, record->id);
    barrier->cache.state = is_watched ? CACHE_WATCHED : CACHE_INVALID;
    barrier->object.exists = true;
    members_recount(barrier);
    eviction_log_replay(barrier, eviction_count);
}

bool barrier_apply_record_read(struct barrier *barrier)
{
    const struct op *read = barrier->ops.record_read.record;
    const struct op *notify_watch = barrier->ops.record_read.notify_watch;
    assert(read && !read->next);
    if (is_refusal(read->result)) {
        refusals_fail_cache(barrier, store_result_to_error(read->result));
        return false;
    }
    if (read->result != STORE_OK) {
        barrier_set_unavailable(barrier, store_result_to_error(read->result));
        return false;
    }
    barrier->object.error = NO_ERROR;
    bool is_watched = notify_watch ? notify_watch->result == STORE_OK : read->flags & OP_WATCH;
    if (barrier->data_path && read->stat.modified_zxid == barrier->record_stat.modified_zxid) {
        barrier->cache.state = is_watched ? CACHE_WATCHED : CACHE_INVALID;
        /* The notify znode is missing, which a resync reports as corruption. */
        if (!is_watched)
            barrier_mark_unsynced(barrier);
        return true;
    }
    struct record record;
    struct error error = parse_record(&record, read);
    if (error.code) {
        barrier_set_unavailable(barrier, error);
        return false;
    }
    /* A write of the record between the watch and the read has fired that watch already. */
    is_watched &= record.id == barrier->record.id &&
                  (!notify_watch || notify_watch->stat.children_zxid >= read->stat.modified_zxid);
    replace_record(barrier, &record, &read->stat, is_watched);
    return true;
}

void barrier_complete_read(struct barrier *barrier)
{
    barrier_update_waiters(barrier);
    if (barrier->object.is_refreshing)
        object_complete_refresh(&barrier->object);
}

static void on_record_reply(struct object *object, struct batch *)
{
    struct barrier *barrier = barrier_from_object(object);
    if (barrier_apply_record_read(barrier) && barrier->resync.is_synced)
        barrier_complete_read(barrier);
}

void barrier_send_record_read(struct barrier *barrier, struct batch *batch)
{
    barrier->ops = (struct barrier_ops){.record_read = transaction_add_record_read(barrier, batch)};
    object_send_batch(&barrier->object, batch, on_record_reply);
}

void barrier_handle_write_reply(struct barrier *barrier, const struct batch *batch)
{
    assert(barrier->ops.precondition == batch->ops);
    const struct op *failed_op = batch->failed_op;
    if (failed_op && failed_op->result == STORE_RETRIES_EXHAUSTED) {
        barrier_set_unavailable(barrier, store_result_to_error(failed_op->result));
        return;
    }
    /* A newer record does not imply that any other znode has changed, so it needs no resync. */
    if (failed_op && failed_op == barrier->ops.precondition &&
        failed_op->result == STORE_BAD_VERSION)
        barrier_invalidate_record(barrier);
    else if (failed_op && is_refusal(failed_op->result))
        refusals_handle_write(barrier, batch);
    else if (failed_op)
        barrier_mark_unsynced(barrier);
    if (barrier->ops.record_read.record && barrier_apply_record_read(barrier) &&
        barrier->resync.is_synced)
        barrier_update_waiters(barrier);
}
