#include "recipes/runtime/lifecycle.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "recipes/runtime/lease.h"
#include "recipes/runtime/mount_registry.h"
#include "recipes/runtime/scheduler.h"

constexpr int64_t REGISTRATION_RETRY_INTERVAL_MS = 1000;

static struct runtime *runtime_from_listener(struct store_listener *listener)
{
    return CONTAINER_OF(listener, struct runtime, listener);
}

static bool has_object(const struct runtime *runtime, bool (*matches)(const struct object *object))
{
    for (const struct object *object = runtime->objects; object; object = object->hh.next)
        if (matches(object))
            return true;
    return false;
}

static void on_registered(struct runtime *runtime)
{
    struct store *store = runtime->store;
    runtime->is_connected = true;
    runtime->session = store->session;
    runtime->error = NO_ERROR;
    snprintf(store->guard_path, sizeof store->guard_path, MOUNT_REGISTRY_PATH "/" PRI_SESSION,
             runtime->session);
    lease_connected(runtime->lease);
    mount_registry_on_connected(runtime->registry);
    for (struct object *object = runtime->objects; object; object = object->hh.next)
        object_schedule(object);
    if (runtime->on_connected)
        runtime->on_connected(runtime);
}

static void handle_registration_failure(struct runtime *runtime, const struct batch *batch)
{
    for (const struct op *op = batch->ops; op && !runtime->error.code; op = op->next)
        runtime->error = store_result_to_error(op->result);
    if (runtime->error.code)
        runtime_log(runtime, "cannot write under the root znode: %s", runtime->error.message);
    /* With no permanent error the root itself is missing, and only a new connection creates it. */
    timer_set(runtime->store,
              runtime->error.code ? &runtime->registration_timer : &runtime->renewal_timer,
              store_get_time_ms(runtime->store) + REGISTRATION_RETRY_INTERVAL_MS);
}

/* The ops of a registration batch that its handlers read. */
struct registration {
    struct runtime *runtime;
    bool creates_directories;
    const struct op *create;
};

static void register_mount(struct runtime *runtime, bool creates_directories);

static void on_registration_reply(struct batch *batch)
{
    AUTO_FREE struct registration *registration = batch->context;
    struct runtime *runtime = registration->runtime;
    if (batch->is_connection_lost)
        return;
    /* STORE_NODE_EXISTS means that the reply to an earlier attempt was lost. */
    enum store_result result = registration->create->result;
    if (result == STORE_OK || result == STORE_NODE_EXISTS)
        on_registered(runtime);
    else if (!registration->creates_directories && batch->failed_op->result == STORE_NO_NODE)
        register_mount(runtime, true);
    else
        handle_registration_failure(runtime, batch);
}

/* Creates the mount's ephemeral znode, in a multi that checks each recipe's directory. */
static void register_mount(struct runtime *runtime, bool creates_directories)
{
    const struct recipe *const *recipes = runtime->recipes;
    struct batch *batch = batch_new();
    if (creates_directories) {
        for (size_t i = 0; recipes[i]; i++)
            batch_start_multi_at(batch_create(batch, 0, nullptr, "%s", recipes[i]->directory_name));
        batch_start_multi_at(batch_create(batch, 0, nullptr, MOUNT_REGISTRY_PATH));
    }
    for (size_t i = 0; recipes[i]; i++) {
        struct op *check = batch_check(batch, ANY_VERSION, "%s", recipes[i]->directory_name);
        if (i == 0)
            batch_start_multi_at(check);
    }
    AUTO_BUFFER struct byte_buffer host = {};
    buffer_append_string(&host, runtime->host);
    struct registration *registration = xcalloc(1, sizeof *registration);
    *registration = (struct registration){
        .runtime = runtime,
        .creates_directories = creates_directories,
        .create = batch_create(batch, OP_EPHEMERAL, &host, MOUNT_REGISTRY_PATH "/" PRI_SESSION,
                               runtime->store->session),
    };
    batch_send(runtime->store, batch, on_registration_reply, registration);
}

static void on_registration_timer(struct timer *timer)
{
    register_mount(CONTAINER_OF(timer, struct runtime, registration_timer), false);
}

static void on_renewal_timer(struct timer *timer)
{
    struct runtime *runtime = CONTAINER_OF(timer, struct runtime, renewal_timer);
    runtime_log(runtime, "znodes that this mount relies on were deleted; starting a new session");
    runtime->store->driver->renew_session(runtime->store);
}

static void on_guard_missing(struct store_listener *listener)
{
    runtime_renew_session(runtime_from_listener(listener));
}

static void on_store_connected(struct store_listener *listener)
{
    struct runtime *runtime = runtime_from_listener(listener);
    assert(!runtime->is_connected);
    if (runtime->session == runtime->store->session)
        on_registered(runtime);
    else
        register_mount(runtime, false);
}

static void on_store_disconnected(struct store_listener *listener)
{
    struct runtime *runtime = runtime_from_listener(listener);
    timer_stop(runtime->store, &runtime->registration_timer);
    timer_stop(runtime->store, &runtime->renewal_timer);
    if (!runtime->is_connected)
        return;
    runtime->is_connected = false;
    runtime->error = NO_ERROR;
    runtime->disconnected_since_ms = runtime->store->disconnected_since_ms;
    mount_registry_on_disconnected(runtime->registry);
    lease_disconnected(runtime->lease);
    for (struct object *object = runtime->objects; object; object = object->hh.next)
        object_on_disconnected(object);
}

/* An object's path is the first two components of `path`. */
static void on_watch_event(struct store_listener *listener, const char *path, bool is_child_event)
{
    struct runtime *runtime = runtime_from_listener(listener);
    if (strcmp(path, MOUNT_REGISTRY_PATH) == 0) {
        mount_registry_on_watch_event(runtime->registry);
        if (has_object(runtime, object_is_active))
            mount_registry_keep_current(runtime->registry);
        return;
    }
    const char *first_slash = strchr(path, '/');
    if (!first_slash)
        return;
    const char *suffix = strchrnul(first_slash + 1, '/');
    struct object *object;
    HASH_FIND(hh, runtime->objects, path, (size_t)(suffix - path), object);
    if (!object)
        return;
    if (object->recipe->on_watch_event)
        object->recipe->on_watch_event(object, *suffix ? suffix + 1 : suffix, is_child_event);
    object_schedule(object);
}

static void on_mount_expired(void *context)
{
    struct runtime *runtime = context;
    if (!mount_registry_is_alive(runtime->registry, runtime->session))
        runtime_renew_session(runtime);
    for (struct object *object = runtime->objects; object; object = object->hh.next) {
        if (object->recipe->on_mount_expired)
            object->recipe->on_mount_expired(object);
        object_schedule(object);
    }
}

static void on_listing_result(void *context, enum store_result result)
{
    struct runtime *runtime = context;
    struct error error = store_result_to_error(result);
    if (result == STORE_NO_AUTH)
        error.message = "ZooKeeper denies listing the znode '" MOUNT_REGISTRY_PATH "', so this "
                        "mount cannot detect lost hosts; grant READ on that znode";
    else if (error.code)
        error.message = "ZooKeeper refuses to list the znode '" MOUNT_REGISTRY_PATH "', so this "
                        "mount cannot detect lost hosts; look for the cause in the server's log";
    if (error.code && !runtime->error.code)
        runtime_log(runtime, "%s", error.message);
    runtime->error = error;
}

struct runtime *runtime_new(struct store *store, const char *host,
                            const struct recipe *const *recipes)
{
    static const struct mount_registry_listener registry_listener = {
        .on_mount_expired = on_mount_expired, .on_listing_result = on_listing_result};
    assert(!store->is_connected && recipes[0]);
    struct runtime *runtime = xcalloc(1, sizeof *runtime);
    *runtime = (struct runtime){
        .store = store,
        .host = xstrdup(host),
        .recipes = recipes,
        .registry = mount_registry_new(store, &registry_listener, runtime),
        .lease = lease_new(store),
        .listener = {.on_connected = on_store_connected,
                     .on_disconnected = on_store_disconnected,
                     .on_watch_event = on_watch_event,
                     .on_guard_missing = on_guard_missing},
        .disconnected_since_ms = store_get_time_ms(store),
        .registration_timer.on_expire = on_registration_timer,
        .renewal_timer.on_expire = on_renewal_timer,
    };
    store->listener = &runtime->listener;
    for (size_t i = 0; recipes[i]; i++)
        if (recipes[i]->start)
            recipes[i]->start(runtime);
    return runtime;
}

void runtime_free(struct runtime *runtime)
{
    assert(!runtime->store->is_connected);
    /* Completes the batches that were sent while disconnected, since they point at objects. */
    store_run_due(runtime->store);
    while (runtime->objects)
        object_free(runtime->objects);
    timer_stop(runtime->store, &runtime->renewal_timer);
    mount_registry_free(runtime->registry);
    lease_free(runtime->lease);
    free(runtime->host);
    free(runtime);
}

void runtime_stop(struct runtime *runtime)
{
    runtime->is_stopping = true;
    for (struct object *object = runtime->objects; object; object = object->hh.next) {
        if (object->recipe->shutdown)
            object->recipe->shutdown(object);
        object_schedule(object);
    }
}

static bool is_busy(const struct object *object)
{
    return object_is_active(object) || object->has_batch_in_flight || object->ordered_call ||
           object->blocked_calls;
}

bool runtime_is_idle(const struct runtime *runtime)
{
    return !has_object(runtime, is_busy);
}

static bool requires_session(const struct object *object)
{
    return object->recipe->requires_session && object->recipe->requires_session(object);
}

bool runtime_requires_session(const struct runtime *runtime)
{
    return has_object(runtime, requires_session);
}
