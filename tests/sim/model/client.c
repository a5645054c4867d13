/* Implements the model client: connecting, pings, read timeouts, and delivery of replies and watch
 * events to the store. */
#include "tests/sim/model/client.h"

#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

static struct client *client_from_store(struct store *store)
{
    return CONTAINER_OF(store, struct client, store);
}

static int64_t get_client_clock_ms(const struct client *client, int64_t time_us)
{
    return time_us / MS + client->clock_offset_ms;
}

int64_t client_to_simulation_time(const struct client *client, int64_t clock_ms)
{
    return clock_ms == NO_DEADLINE ? NO_DEADLINE : (clock_ms - client->clock_offset_ms) * MS;
}

int64_t client_get_timeout(const struct client *client)
{
    return client->store.timeout_ms * MS;
}

/* If `time_us` is in the future or the client is frozen, reschedules `event` for when both have
 * passed, and returns true. */
static bool defer_if_blocked(const struct client *client, struct timer *event, int64_t time_us)
{
    if (client->frozen_until_us > simulation.now_us)
        time_us = max_int64(time_us, client->frozen_until_us + random_between(0, 100));
    if (time_us > simulation.now_us)
        schedule_event(event, time_us);
    return time_us > simulation.now_us;
}

void client_wake(struct client *client)
{
    schedule_event_if_earlier(&client->wakeup_timer, simulation.now_us);
}

static void on_wakeup(struct timer *timer)
{
    struct client *client = CONTAINER_OF(timer, struct client, wakeup_timer);
    if (defer_if_blocked(client, timer, 0))
        return;
    if (client->needs_new_session) {
        client->needs_new_session = false;
        client->session = nullptr;
        client_disconnect(client);
    }
    int64_t deadline_us = client_to_simulation_time(client, store_run_due(&client->store));
    schedule_event_if_earlier(timer, deadline_us);
}

void client_disconnect(struct client *client)
{
    if (!client->link)
        return;
    TRACE(client->label, "disconnected");
    link_abandon(client->link);
    client->link = nullptr;
    cancel_event(&client->receive_timer);
    schedule_event(&client->keep_alive_timer,
                   simulation.now_us + random_log_uniform(100, client_get_timeout(client) / 16));
    struct batch *lost_batches = client->in_flight_batches;
    client->in_flight_batches = nullptr;
    store_report_disconnected(&client->store, lost_batches,
                              get_client_clock_ms(client, client->last_received_us));
    client_wake(client);
}

static void receive_message(struct timer *timer)
{
    struct client *client = CONTAINER_OF(timer, struct client, receive_timer);
    struct link *link = client->link;
    struct message message = *link->replies;
    if (defer_if_blocked(client, timer,
                         max_int64(message.arrival_us, client->inbound_blocked_until_us)))
        return;
    struct message *first = link->replies;
    DL_DELETE(link->replies, first);
    free(first);
    if (link->replies)
        schedule_event(timer, link->replies->arrival_us);
    if (message.kind == MESSAGE_CLOSE) {
        client_disconnect(client);
        return;
    }
    client->last_received_us = simulation.now_us;
    if (message.kind == MESSAGE_CHANGE) {
        TRACE(client->label, "   watch on /%s%s fires", message.znode->path,
              message.is_child_event ? "/*" : "");
        store_report_change(&client->store, message.znode->path, message.is_child_event);
    } else if (message.kind == MESSAGE_BATCH) {
        TRACE(client->label, "   reply received");
        DL_DELETE(client->in_flight_batches, message.batch);
        if (client->on_batch)
            client->on_batch(client);
        batch_complete(message.batch);
    }
    client_wake(client);
}

static void try_to_connect(struct client *client)
{
    struct server *server = &RANDOM_ELEMENT(ensemble.servers);
    struct link *link = nullptr;
    bool is_resuming = client->session && client->session->is_alive;
    int64_t timeout_us =
        ensemble_negotiate_timeout(is_resuming ? client_get_timeout(client) : ensemble.timeout_us);
    /* With only inbound traffic blocked, a connection attempt still reaches the server and keeps
     * the session alive. The exception is a store with a timeout listener, which resumes its
     * session only after a probe session has received the server's timeout. */
    bool may_resume_while_blocked = client->session && !client->store.timeout_listener;
    if (client->outbound_blocked_until_us <= simulation.now_us &&
        (client->inbound_blocked_until_us <= simulation.now_us || may_resume_while_blocked))
        link =
            link_open(server, client->session, timeout_us, &client->receive_timer, client->label);
    if (link && client->inbound_blocked_until_us > simulation.now_us) {
        link_abandon(link);
        link = nullptr;
    }
    if (!link) {
        schedule_event(&client->keep_alive_timer,
                       simulation.now_us + random_between(0, client_get_timeout(client) / 6));
        return;
    }
    client->link = link;
    client->session = link->session;
    client->last_received_us = client->last_sent_us = simulation.now_us;
    TRACE(client->label, "connected to server %td, session %" PRIx64 ", timeout %" PRId64 " ms",
          server - ensemble.servers, link->session->id, timeout_us / MS);
    schedule_event(&client->keep_alive_timer, simulation.now_us + timeout_us / 3);
    client->store.connect_started_ms = get_client_clock_ms(client, simulation.now_us);
    store_report_connected(&client->store, link->session->id, timeout_us / MS);
    client_wake(client);
}

/* As in the C client: pings after a third of the timeout, and disconnects after two thirds. */
static void on_keep_alive(struct timer *timer)
{
    struct client *client = CONTAINER_OF(timer, struct client, keep_alive_timer);
    int64_t ping_interval_us = client->store.granted_timeout_ms * MS / 3;
    if (defer_if_blocked(client, timer, 0))
        return;
    if (!client->link) {
        try_to_connect(client);
    } else if (simulation.now_us >= client->last_received_us + 2 * ping_interval_us) {
        client_disconnect(client);
    } else {
        if (simulation.now_us >= client->last_sent_us + ping_interval_us) {
            client->last_sent_us = simulation.now_us;
            link_send(client->link, nullptr);
        }
        schedule_event(timer, min_int64(client->last_sent_us + ping_interval_us,
                                        client->last_received_us + 2 * ping_interval_us));
    }
}

static void send_batch(struct store *store, struct batch *batch)
{
    struct client *client = client_from_store(store);
    REQUIRE(batch->ops, "%s sent an empty batch", client->label);
    DL_APPEND(client->in_flight_batches, batch);
    client->last_sent_us = simulation.now_us;
    link_send(client->link, batch);
    if (client->on_batch)
        client->on_batch(client);
}

static int64_t get_time_ms(struct store *store)
{
    return get_client_clock_ms(client_from_store(store), simulation.now_us);
}

static uint64_t get_random(struct store *)
{
    return random_bits();
}

static void renew_session(struct store *store)
{
    client_from_store(store)->needs_new_session = true;
    client_wake(client_from_store(store));
}

void client_open(struct client *client, const char *label)
{
    static const struct store_driver driver = {.send = send_batch,
                                               .get_time_ms = get_time_ms,
                                               .get_random = get_random,
                                               .renew_session = renew_session};
    *client = (struct client){
        .store = {.driver = &driver, .timeout_ms = ensemble.timeout_us / MS},
        .label = label,
        .clock_offset_ms = random_between(0, 1000000),
        .wakeup_timer.on_expire = on_wakeup,
        .receive_timer.on_expire = receive_message,
        .keep_alive_timer.on_expire = on_keep_alive,
    };
    schedule_event(&client->keep_alive_timer, simulation.now_us + random_network_delay());
}

void client_close(struct client *client, bool end_session)
{
    struct link *link = client->link;
    bool is_server_reachable = link && link->server && !link->server->is_partitioned &&
                               link->session->is_alive &&
                               client->outbound_blocked_until_us <= simulation.now_us;
    client_disconnect(client);
    if (end_session && is_server_reachable)
        session_end(client->session);
    cancel_event(&client->wakeup_timer);
    cancel_event(&client->keep_alive_timer);
}

void client_block(struct client *client, int64_t outbound_us, int64_t inbound_us)
{
    TRACE(client->label, "is blocked outbound for %" PRId64 " ms and inbound for %" PRId64 " ms",
          outbound_us / MS, inbound_us / MS);
    client->outbound_blocked_until_us =
        max_int64(client->outbound_blocked_until_us, simulation.now_us + outbound_us);
    client->inbound_blocked_until_us =
        max_int64(client->inbound_blocked_until_us, simulation.now_us + inbound_us);
    if (client->link)
        client->link->outbound_blocked_until_us = client->outbound_blocked_until_us;
}

void client_freeze(struct client *client, int64_t duration_us)
{
    TRACE(client->label, "freezes for %" PRId64 " ms", duration_us / MS);
    client->frozen_until_us = max_int64(client->frozen_until_us, simulation.now_us + duration_us);
}
