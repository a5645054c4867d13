/* The recipe's hooks: what a scheduler pass sends, and how the runtime's events are handled. */
#include "recipes/barrier/barrier.h"

#include <string.h>

#include "recipes/barrier/cache.h"
#include "recipes/barrier/commit.h"
#include "recipes/barrier/lifecycle.h"
#include "recipes/barrier/members.h"
#include "recipes/barrier/paths.h"
#include "recipes/barrier/refusals.h"
#include "recipes/barrier/resync.h"
#include "recipes/barrier/rounds.h"
#include "recipes/barrier/watch.h"
#include "recipes/runtime/lookup.h"

static bool is_active(const struct object *object)
{
    const struct barrier *barrier = barrier_from_object(object);
    return barrier->members || barrier->ready_waiters || barrier->done_waiters ||
           barrier->resync.is_required || barrier->transition.may_start ||
           barrier->transition.may_close ||
           (barrier->write_restrictions && object->exists && !object->runtime->is_stopping);
}

/* Sends the cheapest read that satisfies `refresh_flags` and `barrier->resync`. */
static void refresh_cache(struct object *object, struct batch *batch, unsigned refresh_flags)
{
    struct barrier *barrier = barrier_from_object(object);
    if (barrier->resync.is_synced && !barrier->resync.is_required &&
        !(refresh_flags & REFRESH_MEMBER_LIST))
        barrier_send_record_read(barrier, batch);
    else if (resync_can_reuse_member_list(barrier, refresh_flags))
        resync_send_validation(barrier, batch);
    else
        resync_send(barrier, batch);
}

static void send_pending(struct object *object)
{
    struct barrier *barrier = barrier_from_object(object);
    watch_apply_transition(barrier);
    barrier_retry_deferred_locks(barrier);
    bool is_backing_off = object->error.code && object_is_backing_off(object);
    if ((!is_active(object) || is_backing_off) && !object->is_refreshing)
        return;
    if (barrier->resync.due_ms > object_get_time_ms(object))
        object_schedule_at(object, barrier->resync.due_ms);
    else if (barrier->resync.due_ms)
        barrier_mark_unsynced(barrier);

    bool must_read = barrier->cache.state == CACHE_INVALID || !barrier->resync.is_synced ||
                     barrier->resync.is_required || object->is_refreshing;
    bool may_write = !must_read && !(barrier->write_restrictions & WRITES_SUSPENDED);
    if (may_write && (rounds_send_pending(barrier) || commit_send_pending(barrier)))
        return;
    if (must_read || watch_is_due(barrier))
        refresh_cache(object, batch_new(), object->refresh_flags);
    else
        watch_schedule_renewal(barrier);
}

static void on_watch_event(struct object *object, const char *relative_path, bool is_child_event)
{
    struct barrier *barrier = barrier_from_object(object);
    bool is_record = !*relative_path, is_notify_znode = strchr(relative_path, '/');
    if (is_record) {
        barrier_invalidate_record(barrier);
    } else if (is_notify_znode) {
        watch_on_event(barrier, is_child_event);
    } else {
        /* The data znode: a member was removed, so a blocked join may be possible. */
        barrier->cache.is_capacity_watched = false;
        barrier_mark_unsynced(barrier);
    }
}

static void on_disconnected(struct object *object)
{
    struct barrier *barrier = barrier_from_object(object);
    barrier_invalidate_record(barrier);
    barrier_mark_unsynced(barrier);
    barrier->cache.is_capacity_watched = false;
    if (barrier->members || barrier->transition.is_in_flight)
        barrier_require_resync(barrier);
    for (struct member *member = barrier->members; member; member = member->hh.next) {
        member->op_in_flight = MEMBER_OP_NONE;
        calls_succeed(&member->leaves);
    }
}

/* An expired mount that is not in the roster has at most tickets for the next round. The mount that
 * would start that round finds those, so only a blocked join needs a resync now. */
static void on_mount_expired(struct object *object)
{
    struct barrier *barrier = barrier_from_object(object);
    const struct record *record = &barrier->record;
    bool is_unaffected =
        barrier->cache.state == CACHE_WATCHED && !barrier->resync.is_in_flight &&
        !object->has_batch_in_flight && record->state != ROUND_BROKEN &&
        !barrier->pending_members && !barrier->counts.needing_resync &&
        barrier_count_dead_in_roster(barrier, record) == barrier->resync.cleared_roster_count;
    if (!is_unaffected)
        barrier_mark_unsynced(barrier);
    barrier->resync.may_have_dead_tickets |= record->state == ROUND_OPEN;
}

static void shut_down_barrier(struct object *object)
{
    struct barrier *barrier = barrier_from_object(object);
    barrier_fail_waiters(barrier, shutdown_error);
    calls_fail(&barrier->deferred_locks, shutdown_error);
    for (struct member *member = barrier->members; member; member = member->hh.next) {
        calls_fail(&member->joins, shutdown_error);
        calls_fail(&member->finishes, shutdown_error);
        member_leave(barrier, member, "was unmounted");
    }
}

static void destroy_barrier(struct object *object)
{
    struct barrier *barrier = barrier_from_object(object);
    lease_unsubscribe(object->runtime->lease, &barrier->lease_listener);
    barrier_set_unavailable(barrier, NO_ERROR);
}

static void find_barrier(struct call *call)
{
    /* A barrier cannot be removed while it has members, so local ones prove that it exists. */
    const struct barrier *barrier = barrier_from_call(call);
    if (barrier_is_cache_current(barrier) &&
        barrier->counts.in_current_round + barrier->counts.in_next_round)
        call_succeed(call);
    else
        object_find(call);
}

const struct recipe barrier_recipe = {
    .directory_name = "barriers",
    .type_name = "barrier",
    .object_size = sizeof(struct barrier),
    .modification_znode = "/" TICKETS_ZNODE,
    .find = find_barrier,
    .create = barrier_create,
    .remove = barrier_remove,
    .send_pending = send_pending,
    .refresh = refresh_cache,
    .on_watch_event = on_watch_event,
    .on_disconnected = on_disconnected,
    .on_mount_expired = on_mount_expired,
    .adapt_to_refusal = refusals_restrict_writes,
    .on_retry = refusals_lift_restrictions,
    .shutdown = shut_down_barrier,
    .is_active = is_active,
    .destroy = destroy_barrier,
};
