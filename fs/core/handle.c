#include "fs/core/handle.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <utlist.h>

#include "fs/core/daemon.h"

struct pending_read {
    struct pending_request pending;
    struct handle *handle;
    size_t size, offset;
    struct pending_read *prev, *next;
};

static struct handle *all_handles;

static const struct file_type *get_type(const struct handle *handle)
{
    return handle->node->spec->type;
}

struct handle *handle_from_file_info(const struct fuse_file_info *file)
{
    return (struct handle *)(uintptr_t)file->fh;
}

bool handle_is_open_for_reading(const struct handle *handle)
{
    return (handle->flags & O_ACCMODE) != O_WRONLY;
}

bool handle_is_open_for_writing(const struct handle *handle)
{
    return (handle->flags & O_ACCMODE) != O_RDONLY;
}

bool handle_may_write_content(const struct handle *handle)
{
    return handle_is_open_for_writing(handle) && !(handle->flags & (O_NONBLOCK | O_DSYNC));
}

bool handle_is_readable(const struct handle *handle)
{
    return !get_type(handle)->is_readable || get_type(handle)->is_readable(handle);
}

static fuse_req_t dequeue_read(struct pending_read *read)
{
    fuse_req_t req = pending_remove(&read->pending);
    DL_DELETE(read->handle->pending_reads, read);
    free(read);
    return req;
}

static void on_read_interrupted(struct pending_request *pending)
{
    fuse_reply_err(dequeue_read(CONTAINER_OF(pending, struct pending_read, pending)), EINTR);
}

void handle_enqueue_read(struct handle *handle, fuse_req_t req, size_t size, size_t offset)
{
    struct pending_read *read = xcalloc(1, sizeof *read);
    *read = (struct pending_read){.handle = handle, .size = size, .offset = offset};
    DL_APPEND(handle->pending_reads, read);
    pending_add(&read->pending, req, 0, on_read_interrupted);
}

void handle_set_poll_handle(struct handle *handle, struct fuse_pollhandle *poll_handle)
{
    if (handle->poll_handle)
        fuse_pollhandle_destroy(handle->poll_handle);
    handle->poll_handle = poll_handle;
}

void handle_wake_now(struct handle *handle)
{
    while (handle->pending_reads && handle_is_readable(handle)) {
        size_t size = handle->pending_reads->size, offset = handle->pending_reads->offset;
        get_type(handle)->read(handle, dequeue_read(handle->pending_reads), size, offset);
    }
    /* `poll_handle` is kept, since an edge-triggered epoll does not subscribe again. */
    if (handle->poll_handle && handle_is_readable(handle))
        fuse_lowlevel_notify_poll(handle->poll_handle);
}

static void on_wake(struct timer *timer)
{
    handle_wake_now(CONTAINER_OF(timer, struct handle, wake_timer));
}

void handle_wake(struct handle *handle)
{
    if (handle->pending_reads || handle->poll_handle)
        timer_set_if_earlier(daemon_state.store, &handle->wake_timer, 0);
}

void reply_buffer_range(fuse_req_t req, const struct byte_buffer *text, size_t size, size_t offset)
{
    size_t start = offset < text->length ? offset : text->length, remaining = text->length - start;
    fuse_reply_buf(req, buffer_get_string(text) + start, size < remaining ? size : remaining);
}

void handle_read_content(struct handle *handle, fuse_req_t req, size_t size, size_t offset)
{
    assert(handle->content);
    reply_buffer_range(req, &handle->content->buffer, size, offset);
}

void handle_set_content(struct handle *handle, struct shared_buffer *content)
{
    shared_buffer_unref(handle->content);
    handle->content =
        content ? shared_buffer_ref(content) : shared_buffer_from(&(struct byte_buffer){});
}

struct handle *handle_new(struct node *node, int flags, pid_t opener_pid)
{
    assert(node->spec->type->handle_size >= sizeof(struct handle));
    struct handle *handle = xcalloc(1, node->spec->type->handle_size);
    *handle = (struct handle){.node = node_pin(node),
                              .flags = flags,
                              .opener_pid = opener_pid,
                              .wake_timer.on_expire = on_wake};
    DL_APPEND(node->handles, handle);
    DL_APPEND2(all_handles, handle, prev_open, next_open);
    return handle;
}

struct request *handle_new_request(struct handle *handle, fuse_req_t req,
                                   request_callback *on_complete)
{
    struct request *request = request_new(req, handle->node, on_complete);
    request->handle = handle;
    request->call.handle_id = handle->handle_id;
    return request;
}

void handle_free(struct handle *handle)
{
    struct node *node = handle->node;
    DL_DELETE(node->handles, handle);
    DL_DELETE2(all_handles, handle, prev_open, next_open);
    if (get_type(handle)->close)
        get_type(handle)->close(handle);
    struct pending_read *read, *next;
    DL_FOREACH_SAFE (handle->pending_reads, read, next)
        dequeue_read(read);
    handle_set_poll_handle(handle, nullptr);
    timer_stop(daemon_state.store, &handle->wake_timer);
    shared_buffer_unref(handle->content);
    free(handle);
    node_unpin(node);
}

void handle_reply_open(struct handle *handle, fuse_req_t req)
{
    assert(!handle->needs_flush || get_type(handle)->flush);
    bool is_file = get_type(handle)->mode == S_IFREG;
    fuse_reply_open(req, &(struct fuse_file_info){.fh = (uintptr_t)handle,
                                                  .direct_io = is_file,
                                                  .noflush = !handle->needs_flush});
}

void handle_fail_open(struct handle *handle, fuse_req_t req, int error)
{
    handle_free(handle);
    fuse_reply_err(req, error);
}

void handle_open_with_output(struct request *request, fuse_req_t req)
{
    if (request->call.error_code) {
        handle_fail_open(request->handle, req, request->call.error_code);
    } else {
        handle_set_content(request->handle, request->call.output);
        handle_reply_open(request->handle, req);
    }
}

void handles_free(void)
{
    while (all_handles)
        handle_free(all_handles);
}
