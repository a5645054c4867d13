/* The runtime: the state that all objects of one mount share. lifecycle.h creates and drives it. */
#pragma once

#include "recipes/base/error.h"
#include "recipes/store/store.h"

struct lease;
struct mount_registry;
struct object;
struct recipe;

struct runtime {
    struct store *store;
    char *host;
    /* The store is connected and the mount is registered. Objects send only while this holds. */
    bool is_connected;
    /* The registered session, or 0 before the first registration. */
    uint64_t session;
    bool is_stopping;
    /* Why the mount cannot register or, while it is connected, cannot list the other mounts. */
    struct error error;

    /* Optional, set by the owner. `on_connected` runs whenever `is_connected` becomes true. `log`
     * receives a message for the operator, such as why a round broke. */
    void (*on_connected)(struct runtime *runtime);
    void (*log)(struct runtime *runtime, const char *message);
    void *context;

    /* Ends with nullptr. */
    const struct recipe *const *recipes;
    /* A hash table by znode path. */
    struct object *objects;
    struct mount_registry *registry;
    struct lease *lease;
    struct store_listener listener;
    int64_t disconnected_since_ms;
    struct timer registration_timer, renewal_timer;
    uint64_t last_id;
    size_t open_call_count;
    /* A call's `on_complete` is running. */
    bool is_completing_call;
};

/* When calls without CALL_NO_TIMEOUT fail in the present outage; NO_DEADLINE while connected. */
int64_t runtime_get_outage_deadline(const struct runtime *runtime);
/* Abandons the session and registers a new one, before the next sleep. Call it on finding that a
 * znode which the registration created or checked has been deleted. */
void runtime_renew_session(struct runtime *runtime);
/* Returns a number that is not 0 and is unique within this mount. It is not a fencing token. */
uint64_t runtime_allocate_id(struct runtime *runtime);
void runtime_log(struct runtime *runtime, const char *pattern, ...) PRINTF_LIKE(2, 3);
