#include "recipes/runtime/lease.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

/* Each divides the session timeout. A "touch" is ZooKeeper's term for renewing a session. */
enum {
    /* The heartbeat interval, for each hop that a touch takes to the leader. */
    HEARTBEAT_DIVISOR = 12,
    /* The leader collects its followers' touches twice a tick, and a session lasts two ticks. */
    COLLECTION_DIVISOR = 4,
    /* The margin before the expiry, for clock drift and for a SIGKILL to take effect. */
    MARGIN_DIVISOR = 50,
    /* How long before the deadline lease_is_valid() becomes false. */
    SOFT_EXPIRY_DIVISOR = 10,
};

constexpr size_t MAX_HEARTBEATS = 16;

struct heartbeat {
    int64_t sent_ms, replied_ms;
};

/* The heartbeats of this connection, latest first, spaced for `timeout_ms`. */
struct heartbeat_history {
    int64_t timeout_ms;
    struct heartbeat heartbeats[MAX_HEARTBEATS];
    size_t count;
};

struct lease {
    struct store *store;
    struct lease_listener *listeners;
    uint64_t session;
    int64_t deadline_ms, soft_expiry_ms;
    /* lease_is_valid() when the listeners were last notified. */
    bool was_valid;
    bool is_connected, is_heartbeat_in_flight, needs_confirmation;
    int64_t heartbeat_sent_ms;
    /* A session that was resumed with a longer timeout keeps the shortest as a bound: a new leader
     * applies the original timeout, and a former server's touches may still arrive. The longer one
     * is a bound too, as it may come with a longer tick. */
    struct heartbeat_history shortest, granted;
    struct timeout_listener timeout_listener;
    struct timer heartbeat_timer, soft_expiry_timer;
};

static int64_t divide_rounding_up(int64_t timeout_ms, int64_t divisor)
{
    return (timeout_ms + divisor - 1) / divisor;
}

/* An observer's touches may wait at an observer master for a second collection. */
static int64_t get_hop_count(const struct lease *lease)
{
    return lease->store->has_observers ? 2 : 1;
}

static int64_t get_heartbeat_interval(const struct lease *lease,
                                      const struct heartbeat_history *history)
{
    return divide_rounding_up(history->timeout_ms, HEARTBEAT_DIVISOR * get_hop_count(lease));
}

bool lease_is_valid(const struct lease *lease)
{
    return store_get_time_ms(lease->store) < lease->soft_expiry_ms;
}

int64_t lease_get_deadline(const struct lease *lease)
{
    return lease->deadline_ms;
}

static void notify_listeners(struct lease *lease)
{
    lease->was_valid = lease_is_valid(lease);
    timer_set(lease->store, &lease->soft_expiry_timer,
              lease->was_valid ? lease->soft_expiry_ms : NO_DEADLINE);
    struct lease_listener *listener, *next;
    DL_FOREACH_SAFE (lease->listeners, listener, next)
        listener->on_change(listener);
}

static void on_soft_expiry(struct timer *timer)
{
    notify_listeners(CONTAINER_OF(timer, struct lease, soft_expiry_timer));
}

/* Returns the index of the latest heartbeat whose reply came a whole collection interval before the
 * heartbeat at `index` was sent, or an index that is not below `history->count`. */
static size_t find_collected_heartbeat(const struct heartbeat_history *history, size_t index)
{
    int64_t interval_ms = divide_rounding_up(history->timeout_ms, COLLECTION_DIVISOR);
    size_t older = index + 1;
    while (older < history->count &&
           history->heartbeats[older].replied_ms > history->heartbeats[index].sent_ms - interval_ms)
        older++;
    return older;
}

/* Call it when a heartbeat has just been committed by the quorum. Returns the latest time at which
 * the leader is known to have renewed the session. The reply to heartbeat 0 followed any ping that
 * was due from the leader, so the committed heartbeat followed the touches that the follower sent
 * in response. Each further hop repeats that argument. */
static int64_t get_confirmed_renewal_time(const struct lease *lease,
                                          const struct heartbeat_history *history)
{
    size_t index = find_collected_heartbeat(history, 0);
    for (int64_t hop = 1; hop < get_hop_count(lease); hop++)
        index = find_collected_heartbeat(history, index + 1);
    /* The leader itself touches a session that connects. */
    return index < history->count ? history->heartbeats[index].sent_ms
                                  : lease->store->connect_started_ms;
}

static int64_t get_deadline(int64_t renewed_ms, int64_t timeout_ms)
{
    return renewed_ms + timeout_ms - divide_rounding_up(timeout_ms, MARGIN_DIVISOR);
}

static int64_t get_confirmed_deadline(const struct lease *lease,
                                      const struct heartbeat_history *history)
{
    return get_deadline(get_confirmed_renewal_time(lease, history), history->timeout_ms);
}

static void set_deadline(struct lease *lease, int64_t deadline_ms)
{
    int64_t soft_expiry_ms =
        deadline_ms - divide_rounding_up(lease->store->timeout_ms, SOFT_EXPIRY_DIVISOR);
    /* A lower deadline has a shorter soft-expiry margin, which must not make an expired lease valid
     * again. */
    lease->soft_expiry_ms = deadline_ms < lease->deadline_ms
                                ? MIN(soft_expiry_ms, lease->soft_expiry_ms)
                                : soft_expiry_ms;
    lease->deadline_ms = deadline_ms;
    notify_listeners(lease);
}

static void extend_deadline(struct lease *lease)
{
    /* After SIGSTOP, the reply can be processed before the soft-expiry timer fires. */
    if (lease->was_valid && !lease_is_valid(lease))
        notify_listeners(lease);
    int64_t deadline_ms = MIN(get_confirmed_deadline(lease, &lease->shortest),
                              get_confirmed_deadline(lease, &lease->granted));
    if (deadline_ms > lease->deadline_ms)
        set_deadline(lease, deadline_ms);
}

/* A touch replaces the session's expiry, even with an earlier one. */
static void limit_deadline(struct lease *lease)
{
    int64_t deadline_ms = get_deadline(lease->store->connect_started_ms, lease->store->timeout_ms);
    if (deadline_ms < lease->deadline_ms)
        set_deadline(lease, deadline_ms);
}

static void on_timeout_lowered(struct timeout_listener *listener)
{
    limit_deadline(CONTAINER_OF(listener, struct lease, timeout_listener));
}

static int64_t get_next_heartbeat_time(const struct lease *lease,
                                       const struct heartbeat_history *history)
{
    return history->count
               ? history->heartbeats[0].replied_ms + get_heartbeat_interval(lease, history)
               : 0;
}

static void record_heartbeat(const struct lease *lease, struct heartbeat_history *history)
{
    /* The extra heartbeats for new listeners must not evict the older ones. */
    if (lease->heartbeat_sent_ms < get_next_heartbeat_time(lease, history))
        return;
    memmove(history->heartbeats + 1, history->heartbeats,
            (MAX_HEARTBEATS - 1) * sizeof *history->heartbeats);
    history->heartbeats[0] =
        (struct heartbeat){lease->heartbeat_sent_ms, store_get_time_ms(lease->store)};
    history->count += history->count < MAX_HEARTBEATS;
}

static void on_heartbeat_reply(struct batch *batch)
{
    struct lease *lease = batch->context;
    if (batch->is_connection_lost)
        return;
    int64_t due_ms = lease->heartbeat_sent_ms + get_heartbeat_interval(lease, &lease->shortest);
    if (batch->ops->result == STORE_OK) {
        if (op_is_write(batch->ops))
            extend_deadline(lease);
        record_heartbeat(lease, &lease->shortest);
        record_heartbeat(lease, &lease->granted);
        due_ms = get_next_heartbeat_time(lease, &lease->shortest);
    }
    lease->is_heartbeat_in_flight = false;
    timer_set(lease->store, &lease->heartbeat_timer, lease->needs_confirmation ? 0 : due_ms);
}

/* With no listener the heartbeat is a sync, which costs no log write. A confirmation needs a
 * history of heartbeats, and the first listener should not have to wait for one. */
static void send_heartbeat(struct lease *lease)
{
    timer_stop(lease->store, &lease->heartbeat_timer);
    struct batch *batch = batch_new();
    batch->is_heartbeat = true;
    if (lease->listeners)
        batch_fence(batch);
    else
        batch_sync(batch);
    lease->is_heartbeat_in_flight = true;
    lease->needs_confirmation = false;
    lease->heartbeat_sent_ms = store_get_time_ms(lease->store);
    batch_send(lease->store, batch, on_heartbeat_reply, lease);
}

static void on_heartbeat_timer(struct timer *timer)
{
    send_heartbeat(CONTAINER_OF(timer, struct lease, heartbeat_timer));
}

void lease_connected(struct lease *lease)
{
    if (lease->session != lease->store->session) {
        lease->session = lease->store->session;
        lease->deadline_ms = lease->soft_expiry_ms = 0;
        notify_listeners(lease);
    }
    limit_deadline(lease);
    lease->is_connected = true;
    lease->shortest = (struct heartbeat_history){.timeout_ms = lease->store->timeout_ms};
    lease->granted = (struct heartbeat_history){.timeout_ms = lease->store->granted_timeout_ms};
    send_heartbeat(lease);
}

void lease_disconnected(struct lease *lease)
{
    lease->is_connected = false;
    timer_stop(lease->store, &lease->heartbeat_timer);
}

void lease_subscribe(struct lease *lease, struct lease_listener *listener)
{
    assert(listener->on_change);
    if (listener->prev)
        return;
    lease->needs_confirmation |= !lease->listeners;
    DL_APPEND(lease->listeners, listener);
    lease->store->timeout_listener = &lease->timeout_listener;
    if (lease->needs_confirmation && lease->is_connected && !lease->is_heartbeat_in_flight)
        send_heartbeat(lease);
}

void lease_unsubscribe(struct lease *lease, struct lease_listener *listener)
{
    if (listener->prev)
        DL_DELETE(lease->listeners, listener);
    listener->prev = nullptr;
    if (!lease->listeners)
        lease->store->timeout_listener = nullptr;
}

struct lease *lease_new(struct store *store)
{
    struct lease *lease = xcalloc(1, sizeof *lease);
    *lease = (struct lease){.store = store,
                            .timeout_listener.lowered = on_timeout_lowered,
                            .heartbeat_timer.on_expire = on_heartbeat_timer,
                            .soft_expiry_timer.on_expire = on_soft_expiry};
    return lease;
}

void lease_free(struct lease *lease)
{
    timer_stop(lease->store, &lease->heartbeat_timer);
    timer_stop(lease->store, &lease->soft_expiry_timer);
    lease->store->timeout_listener = nullptr;
    free(lease);
}
