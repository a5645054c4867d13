/* Resolves the servers' names to numeric addresses, on a thread, so that the loop never blocks. */
#pragma once

#include <ev.h>

#include "recipes/base/buffer.h"
#include "recipes/store/zookeeper/config.h"

struct resolved_address {
    /* In the config's `servers`. */
    size_t server_index;
    /* ADDRESS:PORT, with an IPv6 address in brackets. */
    char *address;
};

/* The owner sets the first three fields and zeroes the rest. */
struct resolver {
    struct ev_loop *loop;
    const struct zookeeper_config *config;
    /* Runs inside resolver_start() if no thread can be started. */
    void (*on_complete)(struct resolver *resolver);

    /* A name that no longer resolves keeps its earlier addresses. */
    struct resolved_address *addresses;
    size_t address_count;
    /* The message of the latest failure, or nullptr. */
    char *failure;

    struct ev_io response_watcher;
    struct byte_buffer response;
};

/* Resolves every server. Does nothing while an earlier call is in progress. */
void resolver_start(struct resolver *resolver);
/* Abandons a resolution in progress, without calling `on_complete`. */
void resolver_free(struct resolver *resolver);
/* Returns the host of one of `addresses`, without brackets, for the caller to free. `*port` points
 * into `address`. */
[[nodiscard]] char *resolver_split_address(const char *address, const char **port);
