#include "fs/types/start.h"

#include <errno.h>
#include <sys/param.h>

#include "fs/core/error_log.h"
#include "fs/core/handle.h"
#include "recipes/job/job.h"

/* The fields, and the largest list with CRLF line ends. */
constexpr size_t REQUEST_MAX_BYTES = 4096 + LIST_MAX_BYTES + 2 * JOB_MAX_ITEMS;

struct start_handle {
    struct handle handle;
    struct byte_buffer request;
    /* The file offset at which the response begins. */
    size_t response_offset;
};

static struct start_handle *get_start_handle(const struct handle *handle)
{
    return CONTAINER_OF(handle, struct start_handle, handle);
}

static void write_request(struct handle *handle, fuse_req_t req, const char *bytes, size_t size,
                          size_t offset)
{
    struct start_handle *start = get_start_handle(handle);
    if (handle->content || offset != start->request.length) {
        reply_error(req, handle->node, nullptr,
                    (struct error){EINVAL,
                                   "a start request is written once, from start to end; open "
                                   "the file again"});
    } else if (size > REQUEST_MAX_BYTES - offset) {
        reply_error(req, handle->node, nullptr,
                    (struct error){ENOSPC, job_item_limits.too_large_message});
    } else {
        buffer_append(&start->request, bytes, size);
        start->response_offset = start->request.length;
        fuse_reply_write(req, size);
    }
}

static void on_response(struct request *request, fuse_req_t req)
{
    struct start_handle *start = get_start_handle(request->handle);
    if (request->call.error_code) {
        fuse_reply_err(req, request->call.error_code);
        return;
    }
    buffer_free(&start->request);
    start->handle.handle_id = request->call.handle_id;
    handle_set_content(&start->handle, request->call.output);
    handle_read_content(&start->handle, req, request->size, 0);
}

static void read_response(struct handle *handle, fuse_req_t req, size_t size, size_t offset)
{
    const struct start_handle *start = get_start_handle(handle);
    if (handle->content) {
        handle_read_content(handle, req, size, offset - MIN(offset, start->response_offset));
        return;
    }
    struct request *request = handle_new_request(handle, req, on_response);
    request->size = size;
    buffer_append(&request->call.input, buffer_get_string(&start->request), start->request.length);
    request_begin(request, job_start);
}

static void remove_unlocked_instance(struct handle *handle)
{
    if (!handle->handle_id)
        return;
    struct request *request = handle_new_request(handle, nullptr, nullptr);
    request->call.flags = CALL_UNORDERED;
    request_begin(request, job_abandon_start);
}

static void free_request(struct handle *handle)
{
    buffer_free(&get_start_handle(handle)->request);
}

const struct file_type start_file_type = {
    .mode = S_IFREG,
    .handle_size = sizeof(struct start_handle),
    .open = handle_reply_open,
    .read = read_response,
    .write = write_request,
    .commit = remove_unlocked_instance,
    .close = free_request,
};
