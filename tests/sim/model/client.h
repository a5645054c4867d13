/* Models the ZooKeeper client library: a store driver on the model ensemble, with the faults that
 * affect a single client. */
#pragma once

#include "tests/sim/model/ensemble.h"

struct client {
    struct store store;
    const char *label;
    /* Added to virtual time, so that no two hosts' clocks agree. */
    int64_t clock_offset_ms;
    struct session *session;
    struct link *link;
    struct batch *in_flight_batches;
    int64_t last_received_us, last_sent_us;
    int64_t frozen_until_us, outbound_blocked_until_us, inbound_blocked_until_us;
    bool needs_new_session;
    struct timer wakeup_timer, receive_timer, keep_alive_timer;

    /* Optional. Runs for each batch just after it is sent, and just before it completes. */
    void (*on_batch)(struct client *client);
};

/* Starts connecting. Set the store's listener before the next simulation step. */
void client_open(struct client *client, const char *label);
/* Completes the batches in flight with a connection loss, and stops. If `end_session` and the
 * server is reachable, also closes the session. */
void client_close(struct client *client, bool end_session);
/* Schedules the store's due work. Call it after using the store outside one of its callbacks. */
void client_wake(struct client *client);
/* Returns the virtual time at which the client's clock shows `clock_ms`. */
int64_t client_to_simulation_time(const struct client *client, int64_t clock_ms);
/* Returns the session timeout that the client relies on: the shortest of its session. */
int64_t client_get_timeout(const struct client *client);

/* Resets the connection. Requests already sent may still be executed until the client
 * reconnects. */
void client_disconnect(struct client *client);
/* Delays the client's outbound traffic for `outbound_us`, and its inbound traffic for
 * `inbound_us`. */
void client_block(struct client *client, int64_t outbound_us, int64_t inbound_us);
/* Suspends the client as SIGSTOP does: replies accumulate, and its clock keeps running. */
void client_freeze(struct client *client, int64_t duration_us);
