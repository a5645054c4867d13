#include "recipes/runtime/scheduler.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "recipes/base/names.h"
#include "recipes/runtime/delete_tree.h"
#include "recipes/runtime/mount_registry.h"

static void move_calls(struct call **from, struct call **to)
{
    while (*from)
        call_enqueue(*from, to);
}

static bool is_missing_directory(const struct object *object, const struct op *failed_op)
{
    return failed_op->kind == OP_CREATE && failed_op->result == STORE_NO_NODE &&
           strcmp(failed_op->path, object->path) == 0;
}

static void handle_write_failure(struct object *object, const struct op *failed_op)
{
    if (is_missing_directory(object, failed_op))
        runtime_renew_session(object->runtime);
    enum store_result result = failed_op->result;
    struct error error = store_result_to_error(result);
    if ((result == STORE_OVER_QUOTA || result == STORE_PERMANENT_ERROR) &&
        object->recipe->adapt_to_refusal && object->recipe->adapt_to_refusal(object, failed_op))
        error = NO_ERROR;
    for (struct call *call; (call = object->committing_calls);) {
        call_dequeue(call);
        if (result == STORE_RETRIES_EXHAUSTED && call->flags & CALL_REMOVES_OBJECT)
            delete_object_tree(call);
        else if (error.code)
            call_abort(call, error);
        else
            call_enqueue(call, &object->refresh_queue);
    }
}

static void on_write_reply(struct object *object, struct batch *batch)
{
    if (batch->failed_op) {
        handle_write_failure(object, batch->failed_op);
        return;
    }
    object->writes = batch;
    for (struct call *call; (call = object->committing_calls);) {
        call_dequeue(call);
        call->on_commit(call);
    }
    object->writes = nullptr;
}

/* Once a continuation has begun a multi, the cache is out of date for any call that cannot join it.
 */
static bool can_run(const struct object *object, const struct call *call)
{
    const struct call *first = object->committing_calls;
    return !object->writes ||
           (first && first->continuation == call->continuation &&
            call->refresh_flags & REFRESH_BATCHABLE && !batch_is_full(object->writes));
}

static void run_continuations(struct object *object)
{
    for (struct call *call; (call = object->runnable_calls) && can_run(object, call);) {
        call_dequeue(call);
        if (!(call->refresh_flags & REFRESH_REQUIRE_EXISTS) || !call_fail_if_unavailable(call))
            call->continuation(call);
    }
    struct batch *writes = object->writes;
    object->writes = nullptr;
    if (writes)
        object_send_batch(object, writes, on_write_reply);
}

static void begin_refresh(struct object *object)
{
    if (object->has_batch_in_flight || object->is_refreshing || !object->refresh_queue)
        return;
    move_calls(&object->refresh_queue, &object->refreshing_calls);
    unsigned flags = 0;
    const struct call *call;
    DL_FOREACH (object->refreshing_calls, call)
        flags |= call->refresh_flags | (call->flags & CALL_LINEARIZABLE ? REFRESH_FENCE : 0);
    object->refresh_flags = flags & ~REFRESH_REQUIRE_EXISTS;

    struct batch *batch = batch_new();
    if (flags & REFRESH_FENCE)
        batch_fence(batch);
    else
        batch_sync(batch);
    object->is_refreshing = true;
    object->has_refresh_priority = false;
    object->recipe->refresh(object, batch, object->refresh_flags);
    assert(object->has_batch_in_flight);
}

void object_complete_refresh(struct object *object)
{
    assert(object->is_refreshing);
    object->is_refreshing = false;
    object->refresh_flags = 0;
    move_calls(&object->refreshing_calls, &object->runnable_calls);
    object_schedule(object);
}

static void send_next_batch(struct object *object)
{
    run_continuations(object);
    if (object->has_refresh_priority)
        begin_refresh(object);
    if (object->has_batch_in_flight)
        return;
    object->has_refresh_priority = true;
    if (object->recipe->send_pending)
        object->recipe->send_pending(object);
    if (!object->runnable_calls)
        begin_refresh(object);
}

static void run_scheduler(struct timer *timer)
{
    struct object *object = CONTAINER_OF(timer, struct object, scheduler_timer);
    struct runtime *runtime = object->runtime;
    while (object->blocked_calls && !object->ordered_call)
        call_unblock(object->blocked_calls);
    if (runtime->is_connected && !object->has_batch_in_flight)
        send_next_batch(object);
    if (object_is_active(object)) {
        if (runtime->is_connected)
            mount_registry_keep_current(runtime->registry);
    } else if (!object->reference_count && !object->has_batch_in_flight) {
        object_free(object);
    }
}

void object_on_disconnected(struct object *object)
{
    assert(!object->has_batch_in_flight);
    struct call *call;
    DL_FOREACH (object->committing_calls, call)
        call->is_outcome_unknown = true;
    move_calls(&object->committing_calls, &object->refresh_queue);
    move_calls(&object->runnable_calls, &object->refresh_queue);
    move_calls(&object->refreshing_calls, &object->refresh_queue);
    object->is_refreshing = false;
    object->refresh_flags = 0;
    if (object->recipe->on_disconnected)
        object->recipe->on_disconnected(object);
    /* The outage gives every open call a deadline. */
    timer_set(object->runtime->store, &object->deadline_timer, 0);
}

struct object *object_open(struct runtime *runtime, const struct recipe *recipe, const char *name)
{
    assert(recipe->object_size >= sizeof(struct object));
    AUTO_FREE char *znode = encode_znode_name(name);
    char *path = xasprintf("%s/%s", recipe->directory_name, znode);
    struct object *object;
    HASH_FIND_STR(runtime->objects, path, object);
    if (object) {
        free(path);
        return object_ref(object);
    }
    object = xcalloc(1, recipe->object_size);
    *object = (struct object){
        .runtime = runtime,
        .recipe = recipe,
        .name = xstrdup(name),
        .path = path,
        .scheduler_timer.on_expire = run_scheduler,
        .deadline_timer.on_expire = expire_calls,
    };
    HASH_ADD_KEYPTR(hh, runtime->objects, path, strlen(path), object);
    return object_ref(object);
}

void object_free(struct object *object)
{
    assert(!object->open_calls && !object->has_batch_in_flight);
    struct store *store = object->runtime->store;
    if (object->recipe->destroy)
        object->recipe->destroy(object);
    timer_stop(store, &object->scheduler_timer);
    timer_stop(store, &object->deadline_timer);
    timer_stop(store, &object->retry_timer);
    HASH_DEL(object->runtime->objects, object);
    free(object->failing_path);
    free(object->name);
    free(object->path);
    free(object);
}
