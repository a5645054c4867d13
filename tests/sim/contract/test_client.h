/* A synchronous client of either backend (the model or a real server), which logs the store's
 * callbacks. */
#pragma once

#include "recipes/store/store.h"

/* The connection faults that both backends can inject. */
enum link_state {
    LINK_UP,
    LINK_CUT,
    /* The next write is executed, but the connection closes before its reply. */
    LINK_DROPS_REPLY,
};

struct backend {
    const char *name;
    /* Sets up an empty root znode for the stores that are opened next. */
    void (*begin)(void);
    /* set_link() works on a store that `is_proxied`. Only one such store may be open at a time. */
    struct store *(*open)(bool is_proxied, int64_t timeout_ms);
    void (*close)(struct store *store, bool end_session);
    void (*set_link)(struct store *store, enum link_state state);
    /* Runs one iteration of the backend's event loop. */
    void (*run_once)(void);
    void (*end)(void);
};

extern const struct backend model_backend, server_backend;

struct test_client {
    const struct backend *backend;
    struct store *store;
    struct store_listener listener;
    /* A line for each callback: `up`, `down`, `changed PATH`, `children PATH`, `reply` or
     * `lost`. */
    struct byte_buffer event_log;
    /* The batch that completed last. */
    struct batch *last_reply;
    size_t in_flight_count;
};

#define RUN_UNTIL(test_client, condition)                                                          \
    while (!(condition))                                                                           \
    (test_client)->backend->run_once()

/* Returns a connected client. */
struct test_client *test_client_open(const struct backend *backend, bool is_proxied,
                                     int64_t timeout_ms);
void test_client_close(struct test_client *client, bool end_session);
void test_client_send(struct test_client *client, struct batch *batch);
/* Sends `batch` and returns its results, which are valid until the client's next reply. */
struct batch *test_client_send_and_wait(struct test_client *client, struct batch *batch);
/* Syncs with the leader, then returns and clears `event_log`. The caller frees the result. */
char *test_client_drain_events(struct test_client *client);
