/* The gate's hooks for the runtime. */
#include "recipes/gate/gate.h"

#include "recipes/gate/cache.h"
#include "recipes/gate/lifecycle.h"
#include "recipes/gate/state.h"
#include "recipes/runtime/lookup.h"

static bool is_active(const struct object *object)
{
    return gate_is_active(gate_from_object(object));
}

static void send_pending(struct object *object)
{
    struct gate *gate = gate_from_object(object);
    if (gate_is_active(gate) && !gate_send_missing_reads(gate, REFRESH_OWNERS) &&
        !object->error.code) {
        gate_fail_waiters_if_abandoned(gate);
        locks_send_pending(gate);
    }
    locks_update_lease_subscription(gate);
}

static void on_watch_event(struct object *object, const char *relative_path, bool)
{
    struct gate *gate = gate_from_object(object);
    if (!*relative_path) {
        gate->is_watched = false;
        return;
    }
    AUTO_FREE char *name = hold_name_from_znode(relative_path);
    struct hold *hold = hold_find(gate, name);
    if (hold)
        hold->cache_state = HOLD_UNREAD;
}

static void on_disconnected(struct object *object)
{
    struct gate *gate = gate_from_object(object);
    gate_clear_holds(gate);
    gate->is_cache_valid = false;
}

static void on_retry(struct object *object)
{
    gate_from_object(object)->is_cache_valid = false;
}

/* No write is needed: a hold that names a closed session counts as abandoned. */
static void release_all(struct object *object)
{
    struct gate *gate = gate_from_object(object);
    calls_fail(&gate->waiters, shutdown_error);
    locks_clear(gate, shutdown_error);
}

static void destroy(struct object *object)
{
    struct gate *gate = gate_from_object(object);
    release_all(object);
    lease_unsubscribe(object->runtime->lease, &gate->lease_listener);
    gate_clear_holds(gate);
    gate_record_free(&gate->record);
}

/* A gate cannot be removed while it has holds, and the watch would have fired had those gone. */
static void find_gate(struct call *call)
{
    const struct gate *gate = gate_from_call(call);
    if (gate->is_watched && gate->holds)
        call_succeed(call);
    else
        object_find(call);
}

const struct recipe gate_recipe = {
    .directory_name = "gates",
    .type_name = "gate",
    .object_size = sizeof(struct gate),
    .find = find_gate,
    .create = gate_create,
    .remove = gate_remove,
    .send_pending = send_pending,
    .refresh = gate_refresh,
    .on_watch_event = on_watch_event,
    .on_disconnected = on_disconnected,
    .on_retry = on_retry,
    .shutdown = release_all,
    .is_active = is_active,
    .destroy = destroy,
};
