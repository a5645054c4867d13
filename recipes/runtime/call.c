#include "recipes/runtime/call.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

/* The context of a batch from call_send_batch(). It outlives a call that is cancelled. */
struct call_batch {
    /* nullptr once the call has ended. */
    struct call *call;
    void (*on_reply)(struct call *call, struct batch *batch);
};

const struct error shutdown_error = {ECONNABORTED, "the mount is ending; mount it again"};

void *call_get_state(const struct call *const_call, const char *type_name, size_t)
{
    struct call *call = (struct call *)const_call;
    if (!call->state_type)
        call->state_type = type_name;
    assert(call->state_type == type_name || strcmp(call->state_type, type_name) == 0);
    return call->state;
}

void call_dequeue(struct call *call)
{
    if (call->queue)
        DL_DELETE(*call->queue, call);
    call->queue = nullptr;
}

void call_enqueue(struct call *call, struct call **queue)
{
    call_dequeue(call);
    call->queue = queue;
    DL_APPEND(*queue, call);
}

void call_wait(struct call *call, struct call **queue)
{
    call_enqueue(call, queue);
    if (call->on_bound)
        call->on_bound(call);
}

void call_wait_for_lock(struct call *call, struct call **queue)
{
    if (call->flags & CALL_NONBLOCKING) {
        call_complete(call, EAGAIN);
        return;
    }
    call->flags |= CALL_NO_TIMEOUT;
    call_enqueue(call, queue);
}

static int64_t get_deadline(const struct call *call)
{
    int64_t outage_deadline_ms = call->flags & CALL_NO_TIMEOUT
                                     ? NO_DEADLINE
                                     : runtime_get_outage_deadline(call->object->runtime);
    return call->on_timeout ? MIN(call->timeout_at_ms, outage_deadline_ms) : outage_deadline_ms;
}

static void arm_deadline_timer(const struct call *call)
{
    struct object *object = call->object;
    timer_set_if_earlier(object->runtime->store, &object->deadline_timer, get_deadline(call));
}

static void set_timeout(struct call *call, int64_t delay_ms, call_fn *on_timeout)
{
    call->on_timeout = on_timeout;
    call->timeout_at_ms = object_get_time_ms(call->object) + delay_ms;
    arm_deadline_timer(call);
}

static void abort_in_outage(struct call *call)
{
    static const struct error outage_error = {
        EHOSTUNREACH, "ZooKeeper has been unreachable for a whole session timeout; check the "
                      "servers and the network, then try again"};
    struct error error = call->object->runtime->error;
    call_abort(call, error.code ? error : outage_error);
}

void expire_calls(struct timer *timer)
{
    struct object *object = CONTAINER_OF(timer, struct object, deadline_timer);
    int64_t now_ms = object_get_time_ms(object);
    /* Completing one call can complete others, so the expired ones are collected first. */
    struct call *expired_calls = nullptr, *call;
    DL_FOREACH2 (object->open_calls, call, next_open) {
        if (get_deadline(call) <= now_ms)
            call_enqueue(call, &expired_calls);
        else
            arm_deadline_timer(call);
    }
    while ((call = expired_calls)) {
        call_dequeue(call);
        call_fn *on_timeout = call->on_timeout ? call->on_timeout : abort_in_outage;
        call->on_timeout = nullptr;
        arm_deadline_timer(call);
        on_timeout(call);
    }
}

static void run_operation(struct call *call, call_fn *operation)
{
    if (call->flags & CALL_ORDERED)
        call->object->ordered_call = call;
    operation(call);
}

void call_unblock(struct call *call)
{
    assert(call->queue == &call->object->blocked_calls && !call->object->ordered_call);
    call_dequeue(call);
    run_operation(call, call->continuation);
}

void call_begin(struct call *call, call_fn *operation)
{
    struct object *object = object_ref(call->object);
    assert(call->on_complete && !call->prev_open && !object->runtime->is_completing_call);
    object->runtime->open_call_count++;
    DL_APPEND2(object->open_calls, call, prev_open, next_open);
    /* After a lost reply, rmdir succeeds if the object that it read is gone. So that read must not
     * return an earlier object of the same name. */
    if (operation == object->recipe->remove)
        call->flags |= CALL_REMOVES_OBJECT | CALL_LINEARIZABLE;
    call->started_ms = object_get_time_ms(object);
    arm_deadline_timer(call);
    if ((object->ordered_call || object->blocked_calls) && !(call->flags & CALL_UNORDERED)) {
        call->continuation = operation;
        call_enqueue(call, &object->blocked_calls);
    } else {
        run_operation(call, operation);
    }
}

static void detach_from_object(struct call *call)
{
    struct object *object = call->object;
    assert(call->prev_open);
    call_dequeue(call);
    if (call->batch_in_flight)
        call->batch_in_flight->call = nullptr;
    call->batch_in_flight = nullptr;
    DL_DELETE2(object->open_calls, call, prev_open, next_open);
    call->prev_open = nullptr;
    object->runtime->open_call_count--;
    /* Separate calls that each fail on a name in use must not add up to exhausted retries. */
    if (call->on_commit || call->on_cancel)
        object->write_failure_count = 0;
    if (object->ordered_call == call) {
        object->ordered_call = nullptr;
        object_schedule(object);
    }
    object_unref(object);
}

void call_cancel(struct call *call)
{
    assert(!call->object->runtime->is_completing_call);
    detach_from_object(call);
    if (call->on_cancel)
        call->on_cancel(call);
}

void call_clear(struct call *call)
{
    buffer_free(&call->input);
    shared_buffer_unref(call->output);
    free(call->error_message);
    call->output = nullptr;
    call->error_message = nullptr;
}

void call_complete(struct call *call, int error_code)
{
    assert(error_code >= 0);
    struct runtime *runtime = call->object->runtime;
    call->error_code = error_code;
    detach_from_object(call);
    runtime->is_completing_call = true;
    call->on_complete(call);
    runtime->is_completing_call = false;
}

void call_succeed(struct call *call)
{
    call_complete(call, 0);
}

void call_return_output(struct call *call, struct byte_buffer *output)
{
    call->output = shared_buffer_from(output);
    call_succeed(call);
}

void call_return_shared_output(struct call *call, struct shared_buffer *output)
{
    call->output = shared_buffer_ref(output);
    call_succeed(call);
}

void call_fail(struct call *call, int error_code, const char *pattern, ...)
{
    assert(error_code > 0 && !call->error_message);
    va_list arguments;
    va_start(arguments, pattern);
    call->error_message = xvasprintf(pattern, arguments);
    va_end(arguments);
    call_complete(call, error_code);
}

void call_complete_with(struct call *call, struct error error)
{
    if (error.code)
        call_fail(call, error.code, "%s", error.message);
    else
        call_succeed(call);
}

bool call_fail_on_error(struct call *call, struct error error)
{
    if (error.code)
        call_complete_with(call, error);
    return error.code != 0;
}

bool call_fail_if_unavailable(struct call *call)
{
    const struct object *object = call->object;
    if (object->exists)
        return call_fail_on_error(call, object->error);
    call_fail(call, ENOENT, "there is no such %s; check the name, or make it with mkdir",
              object->recipe->type_name);
    return true;
}

void call_abort(struct call *call, struct error error)
{
    assert(error.code);
    if (call->on_cancel)
        call->on_cancel(call);
    call_complete_with(call, error);
}

void calls_succeed(struct call **queue)
{
    while (*queue)
        call_succeed(*queue);
}

void calls_fail(struct call **queue, struct error error)
{
    assert(error.code || !*queue);
    while (*queue)
        call_complete_with(*queue, error);
}

void call_fail_at_shutdown(struct call *call)
{
    call_complete_with(call, shutdown_error);
}

void call_refresh_then(struct call *call, unsigned flags, call_fn *continuation)
{
    assert(continuation);
    call->refresh_flags = flags;
    call->refresh_requested_ms = object_get_time_ms(call->object);
    call->continuation = continuation;
    call_enqueue(call, &call->object->refresh_queue);
    object_schedule(call->object);
}

void call_retry(struct call *call)
{
    call_refresh_then(call, call->refresh_flags, call->continuation);
}

bool call_retry_if_recent(struct call *call)
{
    /* The cache is only as new as the request for the refresh, however long that took. */
    int64_t age_ms = call->refresh_requested_ms - call->started_ms;
    if (age_ms > RETRY_WINDOW_MS)
        return false;
    set_timeout(call, 1 + age_ms / 4, call_retry);
    return true;
}

struct batch *call_begin_write(struct call *call, call_fn *on_commit)
{
    struct object *object = call->object;
    assert(call->continuation && !object->has_batch_in_flight);
    if (!object->writes)
        object->writes = batch_new();
    call->on_commit = on_commit;
    call_enqueue(call, &object->committing_calls);
    return object->writes;
}

static void on_call_batch_complete(struct batch *batch)
{
    AUTO_FREE struct call_batch *context = batch->context;
    if (!context->call)
        return;
    context->call->batch_in_flight = nullptr;
    context->on_reply(context->call, batch);
}

void call_send_batch(struct call *call, struct batch *batch,
                     void (*on_reply)(struct call *call, struct batch *batch))
{
    assert(!call->batch_in_flight);
    call->batch_in_flight = xcalloc(1, sizeof *call->batch_in_flight);
    *call->batch_in_flight = (struct call_batch){call, on_reply};
    batch_send(call->object->runtime->store, batch, on_call_batch_complete, call->batch_in_flight);
}

bool call_set_lookup_timeout(struct call *call, call_fn *on_timeout)
{
    bool is_outage = !call->object->runtime->is_connected;
    if (is_outage)
        on_timeout(call);
    else
        set_timeout(call, LOOKUP_TIMEOUT_MS, on_timeout);
    return is_outage;
}
