#include "recipes/barrier/watch.h"

#include "recipes/barrier/cache.h"
#include "recipes/barrier/wait.h"

/* After a default transition, how long the record counts as current without a watch. */
constexpr int64_t UNWATCHED_VALIDITY_MS = 2;
/* How long the new watch may be delayed, to share a batch with the local members' next multi. */
constexpr int64_t WATCH_DELAY_MS = 20;

void watch_on_event(struct barrier *barrier, bool is_child_event)
{
    if (is_child_event && barrier->cache.state == CACHE_WATCHED)
        barrier->cache.state = CACHE_NOTIFIED;
    else
        barrier_invalidate_record(barrier);
}

void watch_apply_transition(struct barrier *barrier)
{
    if (barrier->cache.state != CACHE_NOTIFIED)
        return;
    struct record advanced = barrier->record;
    if (!record_advance(&advanced)) {
        barrier_invalidate_record(barrier);
        return;
    }
    int64_t now_ms = object_get_time_ms(&barrier->object);
    barrier->cache.state = CACHE_UNWATCHED;
    barrier->cache.valid_until_ms = now_ms + UNWATCHED_VALIDITY_MS;
    barrier->cache.watch_due_ms = now_ms + WATCH_DELAY_MS;
    barrier_apply_default_transition(barrier, &advanced);
}

void watch_on_set(struct barrier *barrier, const struct op *notify_watch, int64_t commit_zxid)
{
    bool is_unchanged =
        notify_watch->result == STORE_OK && notify_watch->stat.children_zxid < commit_zxid;
    barrier->cache.state = is_unchanged ? CACHE_WATCHED : CACHE_INVALID;
    if (barrier_is_cache_current(barrier))
        barrier_update_waiters(barrier);
}

bool watch_is_due(const struct barrier *barrier)
{
    return barrier->cache.state == CACHE_UNWATCHED &&
           (barrier->ready_waiters || barrier->done_waiters ||
            barrier->cache.watch_due_ms <= object_get_time_ms(&barrier->object));
}

void watch_schedule_renewal(struct barrier *barrier)
{
    if (barrier->cache.state == CACHE_UNWATCHED)
        object_schedule_at(&barrier->object, barrier->cache.watch_due_ms);
}
