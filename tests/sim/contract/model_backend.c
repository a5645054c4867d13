/* The contract suite's backend for the model ensemble. */
#include <stdlib.h>

#include "tests/sim/contract/test_client.h"
#include "tests/sim/model/client.h"

static struct client *clients[8];
static struct client *reply_dropping_client;

static void on_commit(size_t)
{
    if (reply_dropping_client)
        link_break(reply_dropping_client->link);
    reply_dropping_client = nullptr;
}

static void begin_backend(void)
{
    simulation_begin(1);
    ensemble_begin(10000 * MS, 100 * MS, MS, 5 * MS);
    ensemble.on_commit = on_commit;
}

static struct client **find_client_slot(const struct client *client)
{
    struct client **slot = clients;
    while (*slot != client)
        slot++;
    return slot;
}

/* Ignores the requested timeout: the model has one session timeout, and a long one costs no real
 * time. */
static struct store *open_store(bool, int64_t)
{
    struct client *client = *find_client_slot(nullptr) = xcalloc(1, sizeof *client);
    client_open(client, "client");
    return &client->store;
}

static void close_store(struct store *store, bool end_session)
{
    struct client *client = CONTAINER_OF(store, struct client, store);
    client_close(client, end_session);
    *find_client_slot(client) = nullptr;
    free(client);
}

static void set_link(struct store *store, enum link_state state)
{
    struct client *client = CONTAINER_OF(store, struct client, store);
    if (state == LINK_UP) {
        client->outbound_blocked_until_us = 0;
    } else if (state == LINK_CUT) {
        link_break(client->link);
        client_block(client, 100 * ensemble.timeout_us, 0);
    } else {
        reply_dropping_client = client;
    }
}

static void run_once(void)
{
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        if (clients[i] && clients[i]->store.rejected_batches)
            client_wake(clients[i]);
    simulation_step(NO_DEADLINE);
}

const struct backend model_backend = {"model",  begin_backend, open_store,  close_store,
                                      set_link, run_once,      ensemble_end};
