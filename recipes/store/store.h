/* The store: all the I/O and time that a recipe has. A driver (ZooKeeper, or the simulator's
 * model of it) fills in `struct store_driver` and reports through the store_report_* functions.
 *
 * The contract:
 * - Paths are relative to the root znode, with no leading slash; "" is the root.
 * - Batches are executed and completed in the order sent. Watch events are part of that order:
 *   the event for a change comes before any result that shows the change.
 * - No callback runs inside a call that a recipe makes.
 * - When the connection is lost, every batch in flight completes with `is_connection_lost`, then
 *   `on_disconnected` runs, and every watch is gone. A write of such a batch may have been
 *   committed, but cannot be committed after the next `on_connected`.
 * - At `on_connected` the server has everything that was committed before the connection was made.
 *   `session` differs from the previous one only if that has expired or was renewed.
 * - While there is a `timeout_listener`, it is told of a shorter timeout before any request that
 *   could shorten the session is sent. */
#pragma once

#include "recipes/base/error.h"
#include "recipes/store/batch.h"

constexpr int64_t NO_DEADLINE = INT64_MAX;

struct store_driver {
    /* Calls batch_complete() later, exactly once. Only called while the store is connected. */
    void (*send)(struct store *store, struct batch *batch);
    /* Milliseconds on a clock that counts suspension: CLOCK_BOOTTIME. */
    int64_t (*get_time_ms)(struct store *store);
    uint64_t (*get_random)(struct store *store);
    /* Disconnects, leaves the session to expire, and connects with a new one, creating the root
     * znode if it is missing. It is needed when another client has deleted a mount's znodes. */
    void (*renew_session)(struct store *store);
};

struct store_listener {
    void (*on_connected)(struct store_listener *listener);
    void (*on_disconnected)(struct store_listener *listener);
    /* A watch on `path` has fired and is removed. `is_child_event`: its children changed, not its
     * data or existence. */
    void (*on_watch_event)(struct store_listener *listener, const char *path, bool is_child_event);
    /* A multi found `guard_path` missing. The listener must cause a `renew_session`: that batch
     * and all later ones complete, as lost, only when the store disconnects. */
    void (*on_guard_missing)(struct store_listener *listener);
};

struct timeout_listener {
    /* `timeout_ms` has fallen, with effect from `connect_started_ms`. It may be disconnected. */
    void (*lowered)(struct timeout_listener *listener);
};

/* Zero, with `on_expire` set, is a stopped timer. `prev` is not nullptr while it is running. */
struct timer {
    void (*on_expire)(struct timer *timer);
    int64_t deadline_ms;
    struct timer *prev, *next;
};

struct store {
    const struct store_driver *driver;
    struct store_listener *listener;
    bool is_connected;
    uint64_t session;
    /* A session's timeout is negotiated again on each connection. `timeout_ms` is the shortest that
     * `timeout_session` was granted, and `granted_timeout_ms` the latest. */
    int64_t timeout_ms, granted_timeout_ms;
    uint64_t timeout_session;
    /* Optional. With one, each reconnection costs a throwaway session. */
    struct timeout_listener *timeout_listener;
    /* The server may be an observer. Changes only while disconnected. */
    bool has_observers;
    /* When the attempt began that made the present connection. */
    int64_t connect_started_ms;
    /* While disconnected: when the outage began, as far as the client can tell. */
    int64_t disconnected_since_ms;
    /* Sorted by deadline, and then in the order set. Those with the deadline 0 are thus a FIFO, and
     * `last_immediate_timer` is its tail, or nullptr. */
    struct timer *timers, *last_immediate_timer;
    /* Sent while disconnected; store_run_due() completes them as lost. */
    struct batch *rejected_batches;
    /* See `on_guard_missing`. */
    struct batch *withheld_batches;
    /* Empty, or an ephemeral znode of this session that every multi checks. With
     * localSessionsEnabled, the leader commits the writes of an expired session that a follower
     * still serves. The listener sets it; it is cleared when the store disconnects. */
    char guard_path[32];
};

int64_t store_get_time_ms(struct store *store);
uint64_t store_get_random(struct store *store);

/* Takes `batch`, which must not be empty. `on_complete` runs later, exactly once; while the store
 * is disconnected, with `is_connection_lost`. */
void batch_send(struct store *store, struct batch *batch, void (*on_complete)(struct batch *batch),
                void *context);

/* Starts or moves the timer; NO_DEADLINE stops it. If `deadline_ms` has passed, the timer expires
 * before the next sleep. Use 0 for that, which takes constant time. */
void timer_set(struct store *store, struct timer *timer, int64_t deadline_ms);
/* The same, but does not move a timer that would expire sooner. */
void timer_set_if_earlier(struct store *store, struct timer *timer, int64_t deadline_ms);
void timer_stop(struct store *store, struct timer *timer);

/* The error for a result that no retry can change; NO_ERROR for any other. */
struct error store_result_to_error(enum store_result result);

/* For drivers. */

/* Call once every op has its result. Runs `on_complete`, and frees `batch`. */
void batch_complete(struct batch *batch);
/* Call before each sleep. Runs the timers that are due, and returns store_get_next_deadline(). */
int64_t store_run_due(struct store *store);
/* Returns NO_DEADLINE if no timer is running. */
int64_t store_get_next_deadline(const struct store *store);
/* A server has granted `timeout_ms` to `session`, or would. store_report_connected() calls it. */
void store_report_timeout(struct store *store, uint64_t session, int64_t timeout_ms);
void store_report_connected(struct store *store, uint64_t session, int64_t timeout_ms);
/* Completes `in_flight_batches`, a list in the order sent, as lost. */
void store_report_disconnected(struct store *store, struct batch *in_flight_batches,
                               int64_t disconnected_since_ms);
void store_report_change(struct store *store, const char *path, bool is_child_event);
