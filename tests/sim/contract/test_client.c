/* Implements the synchronous test client on top of a backend's event loop. */
#include "tests/sim/contract/test_client.h"

#include <stdlib.h>

static struct test_client *client_from_listener(struct store_listener *listener)
{
    return CONTAINER_OF(listener, struct test_client, listener);
}

static void on_connected(struct store_listener *listener)
{
    buffer_append_line(&client_from_listener(listener)->event_log, "up");
}

static void on_disconnected(struct store_listener *listener)
{
    buffer_append_line(&client_from_listener(listener)->event_log, "down");
}

static void on_change(struct store_listener *listener, const char *path, bool children)
{
    buffer_printf(&client_from_listener(listener)->event_log, "%s %s\n",
                  children ? "children" : "changed", path);
}

struct test_client *test_client_open(const struct backend *backend, bool is_proxied,
                                     int64_t timeout_ms)
{
    struct test_client *client = xcalloc(1, sizeof *client);
    *client = (struct test_client){.backend = backend,
                                   .store = backend->open(is_proxied, timeout_ms),
                                   .listener = {on_connected, on_disconnected, on_change},
                                   .last_reply = batch_new()};
    client->store->listener = &client->listener;
    RUN_UNTIL(client, client->store->is_connected);
    buffer_free(&client->event_log);
    return client;
}

void test_client_close(struct test_client *client, bool end_session)
{
    client->backend->close(client->store, end_session);
    batch_free(client->last_reply);
    buffer_free(&client->event_log);
    free(client);
}

static void on_batch_reply(struct batch *batch)
{
    struct test_client *client = batch->context;
    client->in_flight_count--;
    if (batch->ops->kind != OP_SYNC)
        buffer_append_line(&client->event_log, batch->is_connection_lost ? "lost" : "reply");
    /* Keeps this batch's ops, and gives the store the previous ones to free. */
    struct batch previous = *client->last_reply;
    *client->last_reply = *batch;
    batch->ops = previous.ops;
}

void test_client_send(struct test_client *client, struct batch *batch)
{
    client->in_flight_count++;
    batch_send(client->store, batch, on_batch_reply, client);
}

struct batch *test_client_send_and_wait(struct test_client *client, struct batch *batch)
{
    test_client_send(client, batch);
    RUN_UNTIL(client, !client->in_flight_count);
    return client->last_reply;
}

char *test_client_drain_events(struct test_client *client)
{
    struct batch *batch = batch_new();
    batch_sync(batch);
    test_client_send_and_wait(client, batch);
    return buffer_detach(&client->event_log);
}
