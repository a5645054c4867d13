/* The state of a connection, which connection.c, pipeline.c and requests.c share. */
#pragma once

#include <ev.h>
#include <zookeeper/zookeeper.h>

#include "recipes/store/store.h"
#include "recipes/store/zookeeper/config.h"

struct connection_stats {
    /* A heartbeat is not counted as a request. Each multi is a request and a transaction. */
    uint64_t request_count, transaction_count, heartbeat_count;
    uint64_t bytes_sent, bytes_received;
};

/* See pipeline.h. Zero is the initial state. */
struct pipeline {
    /* The first op of `in_flight_batches` that has not been sent, or nullptr. */
    struct op *next_op;
    /* The first op of the earliest throttled request, until it is sent again; or nullptr. */
    struct op *throttled_op;
    size_t in_flight_request_count;
    struct timer resend_timer;
    /* Resends since the last accepted response, and when the first of them became necessary. */
    unsigned resend_count;
    int64_t first_throttled_ms;

    /* These two outlast the connection. `window_size` bounds `in_flight_request_count` while the
     * server is overloaded, and is 0 otherwise. */
    size_t window_size;
    int64_t last_throttled_ms;
};

struct connection {
    /* Set by the owner. `on_established` runs when the server has granted the session. */
    struct ev_loop *loop;
    struct store *store;
    const struct zookeeper_config *config;
    void (*on_established)(struct connection *connection);
    /* Over all connections so far, but the bytes are only those of closed ones. */
    struct connection_stats stats;

    /* nullptr while closed. */
    zhandle_t *handle;
    /* Why the connection has failed, or nullptr. The owner must then close it, outside callbacks.
     */
    const char *failure_reason;
    /* These stay valid after the connection is closed, until it is opened again. */
    bool is_tcp_connected, is_established, has_session_expired, has_timed_out;
    /* The server demanded an authentication scheme, or rejected `digest`. */
    bool has_authentication_failed;
    int64_t last_received_ms;
    /* The batches that are not complete, in order. The last ones may not have been sent yet. */
    struct batch *in_flight_batches;
    struct pipeline pipeline;

    /* Watches a duplicate of the library's descriptor. The library closes its own after a failure,
     * before the socket's byte counts can be read. */
    struct ev_io socket_watcher;
    struct timer ping_timer, response_timer;
    /* The library may have something to send. */
    bool needs_flush;
};

/* Sets `failure_reason` unless it is already set. `reason` must be in static storage. */
void connection_fail(struct connection *connection, const char *reason);
/* Fails the connection if `code`, of a response, means that it can no longer be used. */
void connection_check_response_code(struct connection *connection, int code);
[[nodiscard]] enum store_result store_result_from_code(int code);
