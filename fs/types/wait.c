#include "fs/types/wait.h"

#include <errno.h>
#include <fcntl.h>

#include "fs/core/deferred_create.h"
#include "fs/types/interruption.h"

constexpr int64_t SIGNAL_POLL_INTERVAL_MS = 50;

struct wait_handle {
    struct handle handle;
    /* nullptr once the outcome is known. */
    struct request *request;
    struct pending_request pending_open;
    /* Every read returns this errno, since busybox reads again after an error. */
    int error_code;
};

static struct wait_handle *get_wait_handle(const struct handle *handle)
{
    return CONTAINER_OF(handle, struct wait_handle, handle);
}

static void on_open_cancelled(struct pending_request *pending)
{
    struct wait_handle *wait = CONTAINER_OF(pending, struct wait_handle, pending_open);
    struct handle *handle = &wait->handle;
    enum interruption_action action = handle->flags & O_NONBLOCK
                                          ? INTERRUPTION_WAIT_IN_READ
                                          : get_interruption_action(handle->opener_pid);
    switch (action) {
    case INTERRUPTION_WAIT_IN_READ:
        handle_reply_open(handle, pending_remove(pending));
        break;
    case INTERRUPTION_WAIT_IN_OPEN:
        pending_set_timeout(pending, SIGNAL_POLL_INTERVAL_MS);
        break;
    case INTERRUPTION_FAIL:
        handle_fail_open(handle, pending_remove(pending), EINTR);
        break;
    }
}

static void on_wait_complete(struct request *request, fuse_req_t)
{
    struct wait_handle *wait = get_wait_handle(request->handle);
    struct handle *handle = &wait->handle;
    wait->request = nullptr;
    wait->error_code = request->call.error_code;
    if (!wait->error_code)
        handle_set_content(handle, request->call.output);
    fuse_req_t open_req = pending_remove(&wait->pending_open);
    /* The kernel retries an open that gives ESTALE, and the retry must fail too, or it could be
     * bound to a later round. */
    if (open_req && wait->error_code == ESTALE)
        node_add_retry_pid(handle->node, handle->opener_pid);
    if (!open_req)
        handle_wake_now(handle);
    else if (wait->error_code)
        handle_fail_open(handle, open_req, wait->error_code);
    else
        handle_reply_open(handle, open_req);
}

static void on_bound(struct call *call)
{
    struct wait_handle *wait = get_wait_handle(CONTAINER_OF(call, struct request, call)->handle);
    if (wait->pending_open.req)
        pending_set_timeout(&wait->pending_open, 0);
}

static void open_wait(struct handle *handle, fuse_req_t req)
{
    struct wait_handle *wait = get_wait_handle(handle);
    if (node_remove_retry_pid(handle->node, handle->opener_pid)) {
        handle_fail_open(handle, req, ESTALE);
        return;
    }
    deferred_creates_commit_for_wait(handle);
    wait->request = handle_new_request(handle, nullptr, on_wait_complete);
    wait->request->call.flags = CALL_NO_TIMEOUT;
    pending_add(&wait->pending_open, req, 0, on_open_cancelled);
    if (handle->flags & O_NONBLOCK) {
        wait->request->call.on_bound = on_bound;
        pending_set_timeout(&wait->pending_open, MAX_STALENESS_MS);
    }
    request_begin(wait->request, handle->node->spec->read);
}

static bool has_outcome(const struct handle *handle)
{
    return !get_wait_handle(handle)->request;
}

static void read_outcome(struct handle *handle, fuse_req_t req, size_t size, size_t offset)
{
    int error = get_wait_handle(handle)->error_code;
    if (error)
        fuse_reply_err(req, error);
    else
        handle_read_content(handle, req, size, offset);
}

static void close_wait(struct handle *handle)
{
    struct request *request = get_wait_handle(handle)->request;
    if (request)
        request_cancel(request);
}

const struct file_type wait_file_type = {
    .mode = S_IFREG,
    .handle_size = sizeof(struct wait_handle),
    .open = open_wait,
    .is_readable = has_outcome,
    .read = read_outcome,
    .close = close_wait,
};
