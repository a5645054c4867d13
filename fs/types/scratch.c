#include "fs/types/scratch.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "fs/core/daemon.h"
#include "fs/core/error_log.h"
#include "fs/core/handle.h"

constexpr size_t SCRATCH_MAX_FILES = 256;
/* Enough for the largest list, a backup and a swap file. */
constexpr size_t SCRATCH_MAX_BYTES = (size_t)64 * 1024 * 1024;
/* At a limit, a file that has been closed for this long is assumed to be abandoned, and is
 * removed. */
constexpr int64_t SCRATCH_EXPIRY_MS = (int64_t)10 * 60 * 1000;

static const struct error scratch_limit_error = {
    ENOSPC, "the limit for a mount's scratch files is 256, of 64 MiB in all; remove some"};

/* Exists while its node is hashed or has a handle. */
struct scratch {
    struct node *node;
    struct byte_buffer content;
    /* It was created with O_DSYNC and O_NONBLOCK, and loses its name at the last close. */
    bool is_tied_to_descriptor;
    int64_t closed_at_ms;
    struct scratch *prev, *next;
};

static struct scratch *scratch_files;
static size_t file_count, byte_count;

static void remove_expired_files(const struct node *excluded_node);

struct error scratch_create(struct node *node)
{
    assert(!node->scratch);
    if (has_control_character(node->name, strlen(node->name)))
        return validate_name(node->name);
    if (file_count == SCRATCH_MAX_FILES)
        remove_expired_files(node);
    if (file_count == SCRATCH_MAX_FILES)
        return scratch_limit_error;
    node->scratch = xcalloc(1, sizeof *node->scratch);
    node->scratch->node = node_pin(node);
    node->scratch->closed_at_ms = store_get_time_ms(daemon_state.store);
    DL_APPEND(scratch_files, node->scratch);
    file_count++;
    return NO_ERROR;
}

static void free_if_unreachable(struct node *node)
{
    struct scratch *scratch = node->scratch;
    if (!scratch || node->is_hashed || node->handles)
        return;
    DL_DELETE(scratch_files, scratch);
    file_count--;
    byte_count -= scratch->content.length;
    buffer_free(&scratch->content);
    free(scratch);
    node->scratch = nullptr;
    node_unpin(node);
}

void scratch_remove(const struct node *node)
{
    struct scratch *scratch, *next;
    DL_FOREACH_SAFE (scratch_files, scratch, next) {
        if (!node || scratch->node == node || scratch->node->parent == node) {
            node_unhash(scratch->node);
            free_if_unreachable(scratch->node);
        }
    }
}

static void remove_expired_files(const struct node *excluded_node)
{
    struct scratch *scratch, *next;
    DL_FOREACH_SAFE (scratch_files, scratch, next) {
        struct node *node = scratch->node;
        if (node != excluded_node && !node->handles &&
            store_get_time_ms(daemon_state.store) - scratch->closed_at_ms >= SCRATCH_EXPIRY_MS) {
            error_log_append(node, nullptr,
                             "the scratch file was unused for 10 minutes, and was removed to free "
                             "space; keep lasting files outside the mount");
            node_unhash(node);
            free_if_unreachable(node);
        }
    }
}

const struct byte_buffer *scratch_get_content(const struct node *node)
{
    assert(node->scratch);
    return &node->scratch->content;
}

void scratch_list(const struct node *directory, struct byte_buffer *names)
{
    for (const struct scratch *scratch = scratch_files; scratch; scratch = scratch->next)
        if (scratch->node->parent == directory && scratch->node->is_hashed)
            buffer_append_line(names, scratch->node->name);
}

static struct error resize_scratch(struct node *node, struct handle *, size_t size)
{
    if (!node->scratch)
        return (struct error){ENOENT, "the file has been removed; make it again"};
    struct byte_buffer *content = &node->scratch->content;
    if (size > SCRATCH_MAX_BYTES - (byte_count - content->length))
        remove_expired_files(node);
    if (size > SCRATCH_MAX_BYTES - (byte_count - content->length))
        return scratch_limit_error;
    byte_count += size - content->length;
    buffer_resize(content, size);
    return NO_ERROR;
}

static void open_scratch(struct handle *handle, fuse_req_t req)
{
    if (!handle->node->scratch) {
        handle_fail_open(handle, req, ENOENT);
        return;
    }
    const int tying_flags = O_CREAT | O_DSYNC | O_NONBLOCK;
    handle->node->scratch->is_tied_to_descriptor |= (handle->flags & tying_flags) == tying_flags;
    if (handle->flags & O_TRUNC) {
        [[maybe_unused]] struct error error = resize_scratch(handle->node, handle, 0);
        assert(!error.code);
    }
    handle_reply_open(handle, req);
}

static void read_scratch(struct handle *handle, fuse_req_t req, size_t size, size_t offset)
{
    reply_buffer_range(req, &handle->node->scratch->content, size, offset);
}

struct error scratch_write(struct node *node, const char *bytes, size_t size, size_t offset)
{
    struct error error = {};
    if (offset + size > node->scratch->content.length)
        error = resize_scratch(node, nullptr, offset + size);
    if (!error.code)
        buffer_overwrite(&node->scratch->content, offset, bytes, size);
    return error;
}

static void write_scratch(struct handle *handle, fuse_req_t req, const char *bytes, size_t size,
                          size_t offset)
{
    if (handle->flags & O_APPEND)
        offset = handle->node->scratch->content.length;
    struct error error = scratch_write(handle->node, bytes, size, offset);
    if (error.code)
        reply_error(req, handle->node, nullptr, error);
    else
        fuse_reply_write(req, size);
}

static void close_scratch(struct handle *handle)
{
    struct node *node = handle->node;
    if (!node->scratch)
        return;
    node->scratch->closed_at_ms = store_get_time_ms(daemon_state.store);
    if (node->scratch->is_tied_to_descriptor && !node->handles)
        node_unhash(node);
    free_if_unreachable(node);
}

const struct file_type scratch_file_type = {
    .mode = S_IFREG,
    .is_writable = true,
    .handle_size = sizeof(struct handle),
    .open = open_scratch,
    .read = read_scratch,
    .write = write_scratch,
    .truncate = resize_scratch,
    .close = close_scratch,
};
