#include "fs/core/request.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <utlist.h>

#include "fs/core/daemon.h"
#include "fs/core/error_log.h"
#include "fs/core/object_cache.h"

/* Most calls take a millisecond. An unrelated signal, such as SIGCHLD, should not fail those. */
constexpr int64_t INTERRUPT_GRACE_MS = 100;

static struct request *running_requests, *completed_requests, *detached_requests, *delayed_requests;
static bool recipe_was_called;

static void resume_delayed_requests(struct timer *timer);

static struct timer resume_timer = {.on_expire = resume_delayed_requests};

/* The reply is deferred to requests_dispatch_completed(), so that ZooKeeper is first sent every
 * batch that the same event caused. */
static void on_call_complete(struct call *call)
{
    struct request *request = CONTAINER_OF(call, struct request, call);
    assert(!request->is_complete);
    request->is_complete = true;
    DL_DELETE(running_requests, request);
    if (!request->is_starting)
        DL_APPEND(completed_requests, request);
}

struct request *request_new(fuse_req_t req, struct node *node, request_callback *on_complete)
{
    struct request *request = xcalloc(1, sizeof *request);
    request->call.on_complete = on_call_complete;
    request->node = node_pin(node);
    request->on_complete = on_complete;
    request->req = req;
    request->interrupt_grace_ms = INTERRUPT_GRACE_MS;
    for (const struct node *ancestor = node; !ancestor->spec->recipe; ancestor = ancestor->parent) {
        if (!ancestor->spec->name && spec_is_directory(ancestor->spec))
            request->call.instance_name = ancestor->name;
        else if (!ancestor->spec->name)
            request->call.entry_name = ancestor->name;
    }
    return request;
}

static void request_free(struct request *request)
{
    if (request->is_detached) {
        DL_DELETE2(detached_requests, request, prev_detached, next_detached);
        if (delayed_requests)
            timer_set(daemon_state.store, &resume_timer, 0);
    }
    call_clear(&request->call);
    if (request->call.object)
        object_unref(request->call.object);
    node_unpin(request->node);
    node_unpin(request->secondary_node);
    free(request);
}

static void complete_request(struct request *request)
{
    pending_remove(&request->pending);
    if (request->call.error_code && request->call.error_message)
        error_log_append(request->node, nullptr, request->call.error_message);
    if (request->on_complete)
        request->on_complete(request, request->req);
    request_free(request);
}

static void on_request_interrupted(struct pending_request *pending)
{
    struct request *request = CONTAINER_OF(pending, struct request, pending);
    if (request->is_complete)
        return;
    call_cancel(&request->call);
    request->call.error_code = EINTR;
    on_call_complete(&request->call);
}

/* Returns false if the call has completed synchronously, in which case `request` has been freed. */
static bool begin_call(struct request *request, call_fn *operation)
{
    struct call *call = &request->call;
    assert(operation && call->object);
    bool is_allowed =
        !daemon_state.runtime->is_stopping || call->flags & (CALL_UNORDERED | CALL_ORDERED);
    DL_APPEND(running_requests, request);
    recipe_was_called = request->is_starting = true;
    call_begin(call, is_allowed ? operation : call_fail_at_shutdown);
    request->is_starting = false;
    if (!request->is_complete)
        return true;
    complete_request(request);
    return false;
}

static void begin_interruptible_call(struct request *request, call_fn *operation)
{
    if (begin_call(request, operation) && request->req)
        pending_add(&request->pending, request->req, request->interrupt_grace_ms,
                    on_request_interrupted);
}

/* Whether `request` must wait for a detached one. A wait or a list commit (CALL_NO_TIMEOUT) and the
 * lookup of a directory do not depend on that order. */
static bool must_follow_detached(const struct request *request)
{
    const struct call *call = &request->call;
    if (!daemon_state.runtime->is_connected || call->flags & CALL_NO_TIMEOUT ||
        request->is_directory_lookup)
        return false;
    for (const struct request *other = detached_requests; other; other = other->next_detached)
        if (other->call.object == call->object &&
            (!call->entry_name || strcmp(call->entry_name, other->call.entry_name) == 0))
            return true;
    return false;
}

static void resume_delayed_requests(struct timer *timer)
{
    struct request *request, *next;
    DL_FOREACH_SAFE (delayed_requests, request, next) {
        if (store_get_time_ms(daemon_state.store) < request->delay_deadline_ms &&
            must_follow_detached(request)) {
            timer_set_if_earlier(daemon_state.store, timer, request->delay_deadline_ms);
        } else {
            DL_DELETE(delayed_requests, request);
            begin_interruptible_call(request, request->delayed_operation);
        }
    }
}

void request_begin(struct request *request, call_fn *operation)
{
    request->call.object = object_cache_open(request->node);
    if (must_follow_detached(request)) {
        request->delayed_operation = operation;
        request->delay_deadline_ms = store_get_time_ms(daemon_state.store) + LOOKUP_TIMEOUT_MS;
        DL_APPEND(delayed_requests, request);
        timer_set_if_earlier(daemon_state.store, &resume_timer, request->delay_deadline_ms);
    } else {
        begin_interruptible_call(request, operation);
    }
}

static void detach_request(struct request *request)
{
    request->req = nullptr;
    request->on_complete = nullptr;
    request->is_detached = true;
    DL_APPEND2(detached_requests, request, prev_detached, next_detached);
}

static void reply_and_detach(struct pending_request *pending)
{
    struct request *request = CONTAINER_OF(pending, struct request, pending);
    if (request->is_complete)
        return;
    fuse_req_t req = pending_remove(pending);
    fuse_reply_err(req, fuse_req_interrupted(req) ? EINTR : EHOSTUNREACH);
    detach_request(request);
}

void request_begin_detachable(struct request *request, call_fn *operation)
{
    assert(request->call.entry_name);
    request->call.object = object_cache_open(request->node);
    request->call.flags |= CALL_NO_TIMEOUT;
    if (!begin_call(request, operation))
        return;
    if (request->req) {
        pending_add(&request->pending, request->req, request->interrupt_grace_ms, reply_and_detach);
        pending_set_timeout(&request->pending, daemon_state.store->timeout_ms);
    } else {
        detach_request(request);
    }
}

void request_find(struct request *request)
{
    const struct file_spec *spec = request->node->spec;
    if (spec->is_unordered || spec->recipe)
        request->call.flags |= CALL_UNORDERED;
    request->is_directory_lookup = spec_is_directory(spec);
    request_begin(request, spec_get_find(spec));
}

void request_read(struct request *request)
{
    if (spec_is_setting(request->node->spec))
        request->call.flags |= CALL_LINEARIZABLE;
    request_begin(request, request->node->spec->read);
}

void request_list(struct request *request)
{
    request->call.flags |= CALL_LINEARIZABLE;
    request_begin(request, request->node->spec->list);
}

void request_cancel(struct request *request)
{
    if (!request->is_complete) {
        call_cancel(&request->call);
        on_call_complete(&request->call);
        recipe_was_called = true;
    }
    DL_DELETE(completed_requests, request); // NOLINT(clang-analyzer-core.NullDereference)
    request_free(request);
}

size_t request_get_output_length(const struct request *request)
{
    return request->call.output ? request->call.output->buffer.length : 0;
}

int request_get_lookup_errno(const struct request *request)
{
    const struct node *node = request->node;
    return request->call.error_code == ENOENT && node->is_entry_cached &&
                   !request->call.error_message
               ? ESTALE
               : request->call.error_code;
}

void request_reply_errno(struct request *request, fuse_req_t req)
{
    fuse_reply_err(req, request->call.error_code);
}

bool requests_dispatch_completed(void)
{
    recipe_was_called = false;
    for (struct request *request; (request = completed_requests);) {
        DL_DELETE(completed_requests, request);
        complete_request(request);
    }
    return recipe_was_called;
}

static bool is_list_commit(const struct request *request)
{
    return !request->req && request->call.flags & CALL_ORDERED;
}

bool requests_have_unstored_list(void)
{
    const struct request *request = running_requests;
    while (request && !is_list_commit(request))
        request = request->next;
    return request != nullptr;
}

void requests_close(void)
{
    timer_stop(daemon_state.store, &resume_timer);
    for (struct request *request; (request = delayed_requests);) {
        DL_DELETE(delayed_requests, request);
        if (request->req)
            fuse_reply_err(request->req, ECONNABORTED);
        request_free(request);
    }
    while (running_requests || completed_requests) {
        struct request *request = running_requests ? running_requests : completed_requests;
        AUTO_FREE char *path = node_format_path(request->node);
        if (is_list_commit(request) && !request->is_complete)
            daemon_log_printf(LOG_ERR, "%s may not have been stored; write it again", path);
        request_cancel(request);
    }
}
