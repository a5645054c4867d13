#include "recipes/store/store.h"

#include <assert.h>
#include <errno.h>
#include <utlist.h>

int64_t store_get_time_ms(struct store *store)
{
    return store->driver->get_time_ms(store);
}

uint64_t store_get_random(struct store *store)
{
    return store->driver->get_random(store);
}

void timer_stop(struct store *store, struct timer *timer)
{
    if (!timer->prev)
        return;
    if (timer == store->last_immediate_timer) {
        bool has_predecessor = timer != store->timers && timer->prev->deadline_ms == 0;
        store->last_immediate_timer = has_predecessor ? timer->prev : nullptr;
    }
    DL_DELETE(store->timers, timer);
    timer->prev = nullptr;
}

void timer_set(struct store *store, struct timer *timer, int64_t deadline_ms)
{
    timer_stop(store, timer);
    if (deadline_ms == NO_DEADLINE)
        return;
    assert(timer->on_expire);
    timer->deadline_ms = deadline_ms;
    struct timer *successor = store->last_immediate_timer && deadline_ms >= 0
                                  ? store->last_immediate_timer->next
                                  : store->timers;
    while (successor && successor->deadline_ms <= deadline_ms)
        successor = successor->next;
    DL_PREPEND_ELEM(store->timers, successor, timer);
    if (deadline_ms == 0)
        store->last_immediate_timer = timer;
}

void timer_set_if_earlier(struct store *store, struct timer *timer, int64_t deadline_ms)
{
    if (!timer->prev || deadline_ms < timer->deadline_ms)
        timer_set(store, timer, deadline_ms);
}

void batch_send(struct store *store, struct batch *batch, void (*on_complete)(struct batch *batch),
                void *context)
{
    assert(batch->ops && on_complete);
    batch->on_complete = on_complete;
    batch->context = context;
    batch->store = store;
    if (store->guard_path[0])
        batch_add_guards(batch, store->guard_path);
    if (store->is_connected)
        store->driver->send(store, batch);
    else
        DL_APPEND(store->rejected_batches, batch);
}

void batch_complete(struct batch *batch)
{
    struct store *store = batch->store;
    bool is_guard_present = batch_remove_guards(batch);
    /* Later batches are withheld too, to keep the order. A batch of the root check has no store. */
    if (store && store->is_connected && (!is_guard_present || store->withheld_batches)) {
        DL_APPEND(store->withheld_batches, batch);
        store->listener->on_guard_missing(store->listener);
        return;
    }
    struct op *op;
    DL_FOREACH (batch->ops, op) {
        batch->is_connection_lost |= op->result == STORE_CONNECTION_LOSS;
        if (!batch->failed_op && op_is_write(op) && op->result != STORE_OK &&
            op->result != STORE_ROLLED_BACK)
            batch->failed_op = op;
    }
    batch->on_complete(batch);
    batch_free(batch);
}

static void complete_as_lost(struct batch *batches)
{
    struct batch *batch, *next;
    DL_FOREACH_SAFE (batches, batch, next) {
        batch->is_connection_lost = true;
        batch_complete(batch);
    }
}

static void complete_rejected_batches(struct store *store)
{
    struct batch *batches = store->rejected_batches;
    store->rejected_batches = nullptr;
    complete_as_lost(batches);
}

int64_t store_get_next_deadline(const struct store *store)
{
    return store->timers ? store->timers->deadline_ms : NO_DEADLINE;
}

int64_t store_run_due(struct store *store)
{
    for (;;) {
        struct timer *timer = store->timers;
        if (store->rejected_batches) {
            complete_rejected_batches(store);
        } else if (timer && timer->deadline_ms <= store_get_time_ms(store)) {
            timer_stop(store, timer);
            timer->on_expire(timer);
        } else {
            return store_get_next_deadline(store);
        }
    }
}

void store_report_timeout(struct store *store, uint64_t session, int64_t timeout_ms)
{
    bool is_new = session != store->timeout_session;
    bool is_lower = !is_new && timeout_ms < store->timeout_ms;
    store->timeout_session = session;
    store->granted_timeout_ms = timeout_ms;
    if (is_new || is_lower)
        store->timeout_ms = timeout_ms;
    if (is_lower && store->timeout_listener)
        store->timeout_listener->lowered(store->timeout_listener);
}

void store_report_connected(struct store *store, uint64_t session, int64_t timeout_ms)
{
    assert(!store->is_connected);
    store_report_timeout(store, session, timeout_ms);
    complete_rejected_batches(store);
    store->is_connected = true;
    store->session = session;
    store->listener->on_connected(store->listener);
}

void store_report_disconnected(struct store *store, struct batch *in_flight_batches,
                               int64_t disconnected_since_ms)
{
    store->is_connected = false;
    store->disconnected_since_ms = disconnected_since_ms;
    store->guard_path[0] = '\0';
    struct batch *lost_batches = store->withheld_batches;
    store->withheld_batches = nullptr;
    DL_CONCAT(lost_batches, in_flight_batches);
    complete_as_lost(lost_batches);
    store->listener->on_disconnected(store->listener);
}

void store_report_change(struct store *store, const char *path, bool is_child_event)
{
    store->listener->on_watch_event(store->listener, path, is_child_event);
}

struct error store_result_to_error(enum store_result result)
{
    if (result == STORE_NO_AUTH)
        return (struct error){EACCES, "ZooKeeper denies access to its znode; mount with the "
                                      "auth_file that it was created with"};
    if (result == STORE_PERMANENT_ERROR)
        return (struct error){EIO, "ZooKeeper refused the request; look for a quota or a size "
                                   "limit in the server's log"};
    if (result == STORE_OVER_QUOTA)
        return (struct error){EIO, "ZooKeeper refused the request, as it would exceed a quota; "
                                   "raise the quota or remove data"};
    if (result == STORE_RETRIES_EXHAUSTED)
        return (struct error){EBADMSG, "another client has changed its znodes; remove it with "
                                       "rmdir and create it again"};
    return NO_ERROR;
}
