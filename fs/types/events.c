#include "fs/types/events.h"

#include <errno.h>

#include "fs/core/error_log.h"
#include "fs/core/handle.h"
#include "recipes/job/job.h"

struct events_handle {
    struct handle handle;
    struct object *object;
    struct job_events *events;
    /* The latest lines, which end at the handle's `buffered_end`. */
    struct byte_buffer lines;
    size_t unread_length;
};

static struct events_handle *get_events_handle(const struct handle *handle)
{
    return CONTAINER_OF(handle, struct events_handle, handle);
}

static void on_wake(void *context)
{
    handle_wake(context);
}

static void on_instance_found(struct request *request, fuse_req_t req)
{
    struct events_handle *stream = get_events_handle(request->handle);
    const struct call *call = &request->call;
    if (!call->error_code && call->handle_id) {
        stream->object = object_ref(call->object);
        stream->events =
            job_events_open(stream->object, call->instance_name, call->handle_id, on_wake, stream);
    }
    if (stream->events) {
        handle_reply_open(&stream->handle, req);
    } else if (call->error_code || call->handle_id) {
        handle_fail_open(&stream->handle, req, call->error_code ? call->error_code : ENOENT);
    } else {
        error_log_append(request->node, nullptr,
                         "only the instance's own mount has its events; read them there");
        handle_fail_open(&stream->handle, req, EPERM);
    }
}

static void open_events(struct handle *handle, fuse_req_t req)
{
    request_find(handle_new_request(handle, req, on_instance_found));
}

static bool has_unread_events(const struct handle *handle)
{
    const struct events_handle *stream = get_events_handle(handle);
    return stream->unread_length || job_events_are_readable(stream->events);
}

static void read_events(struct handle *handle, fuse_req_t req, size_t size, size_t offset)
{
    struct events_handle *stream = get_events_handle(handle);
    size_t end = handle->buffered_end, length = stream->lines.length;
    /* After a seek to any other offset, the stream continues with the next unread byte. */
    if (offset <= end && end - offset <= length)
        stream->unread_length = end - offset;
    if (!stream->unread_length) {
        buffer_resize(&stream->lines, 0);
        struct error error = job_events_read(stream->events, &stream->lines, size);
        if (error.code && error.code != ENODATA) {
            handle->buffered_end = 0;
            if (error.message)
                error_log_append(handle->node, nullptr, error.message);
            fuse_reply_err(req, error.code);
            return;
        }
        stream->unread_length = stream->lines.length;
    }
    handle->buffered_end = offset + stream->unread_length;
    reply_buffer_range(req, &stream->lines, size, stream->lines.length - stream->unread_length);
    stream->unread_length -= size < stream->unread_length ? size : stream->unread_length;
}

static void close_events(struct handle *handle)
{
    struct events_handle *stream = get_events_handle(handle);
    if (stream->events)
        job_events_close(stream->events);
    if (stream->object)
        object_unref(stream->object);
    buffer_free(&stream->lines);
}

const struct file_type events_file_type = {
    .mode = S_IFREG,
    .handle_size = sizeof(struct events_handle),
    .open = open_events,
    .is_readable = has_unread_events,
    .read = read_events,
    .close = close_events,
};
