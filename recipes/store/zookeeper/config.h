/* The settings of a store on a ZooKeeper ensemble. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Bounds the size of a request, each of whose paths begins with the root. See OP_OVERHEAD_BYTES. */
constexpr int ROOT_MAX_BYTES = 255;

struct server_address {
    char *host;
    char *port;
};

struct zookeeper_config {
    /* At least one. */
    struct server_address *servers;
    size_t server_count;
    /* An absolute path that is valid for ZooKeeper, with no trailing slash. */
    const char *root;
    /* The session timeout to request. */
    int64_t timeout_ms;
    /* Digest credentials as `user:password`, or nullptr. */
    const char *auth;
    /* Whether to pass the client library's messages to `log`. */
    bool library_log;

    void *context;
    /* Receives one message for each change of connection, and for the migration. */
    void (*log)(void *context, const char *message);
    /* The first connection has failed, and the store has stopped trying. After a first connection,
     * it reconnects indefinitely. */
    void (*on_refused)(void *context, const char *message);
};
