#include "fs/types/errors.h"

#include "fs/core/error_log.h"
#include "fs/core/handle.h"

struct errors_handle {
    struct handle handle;
    /* The log position that is offset 0 of this file; see error_log_get_start_position(). */
    uint64_t base_position;
};

static struct errors_handle *get_errors_handle(const struct handle *handle)
{
    return CONTAINER_OF(handle, struct errors_handle, handle);
}

static void open_errors(struct handle *handle, fuse_req_t req)
{
    get_errors_handle(handle)->base_position = error_log_get_start_position();
    handle_reply_open(handle, req);
}

static size_t get_errors_size(const struct handle *handle)
{
    return error_log_get_end_position() - get_errors_handle(handle)->base_position;
}

static void read_errors(struct handle *handle, fuse_req_t req, size_t size, size_t offset)
{
    struct errors_handle *file = get_errors_handle(handle);
    uint64_t start_position = error_log_get_start_position();
    /* A reader whose next line was discarded continues with the oldest line in the log. */
    if (file->base_position + offset < start_position)
        file->base_position = start_position - offset;
    AUTO_BUFFER struct byte_buffer lines = {};
    error_log_render(&lines);
    reply_buffer_range(req, &lines, size, file->base_position + offset - start_position);
}

const struct file_type errors_file_type = {
    .mode = S_IFREG,
    .has_versions = true,
    .handle_size = sizeof(struct errors_handle),
    .open = open_errors,
    .read = read_errors,
    .get_size = get_errors_size,
};
