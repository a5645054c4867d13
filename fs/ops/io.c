#include "fs/ops/io.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <utlist.h>

#include "fs/core/error_log.h"
#include "fs/core/handle.h"
#include "fs/core/lock.h"

void fs_open(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file)
{
    struct node *node = node_get_or_reply_stale(req, id);
    if (!node)
        return;
    struct handle *handle = handle_new(node, file->flags & ~O_CREAT, fuse_req_ctx(req)->pid);
    if (node->is_placeholder && node->creator_pid == handle->opener_pid) {
        node->is_placeholder = false;
        handle->flags |= O_CREAT;
        handle->may_be_exclusive = !node->is_retried_create;
    }
    /* After O_TRUNC the kernel would treat even a waiting file as empty. */
    if ((handle_is_open_for_writing(handle) || handle->flags & O_TRUNC) &&
        !spec_is_writable(node->spec)) {
        error_log_append(node, nullptr, "the file is read-only; open it for reading");
        handle_fail_open(handle, req, EACCES);
    } else {
        handle->node->spec->type->open(handle, req);
    }
}

/* All handles of a node share its page cache, which the kernel reads up to `reported_size`. */
static bool may_fill_page_cache(const struct handle *handle)
{
    const struct node *node = handle->node;
    if (handle->node->spec->type->is_readable || !handle->content)
        return false;
    const struct byte_buffer *content = &handle->content->buffer;
    const struct handle *other;
    DL_FOREACH (node->handles, other)
        if (other->content != handle->content)
            return false;
    return node->reported_size == content->length;
}

void fs_read(fuse_req_t req, fuse_ino_t, size_t size, off_t offset, struct fuse_file_info *file)
{
    struct handle *handle = handle_from_file_info(file);
    /* sendfile and splice read through the page cache, and such a READ has no `lock_owner`. After
     * EINVAL most callers fall back to read(2). */
    if (!file->lock_owner && !may_fill_page_cache(handle)) {
        fuse_reply_err(req, EINVAL);
    } else if (handle_is_readable(handle) || (size_t)offset < handle->buffered_end) {
        handle->node->spec->type->read(handle, req, size, (size_t)offset);
    } else if (file->flags & O_NONBLOCK) {
        fuse_reply_err(req, EAGAIN);
    } else {
        handle_enqueue_read(handle, req, size, (size_t)offset);
    }
}

void fs_write(fuse_req_t req, fuse_ino_t, const char *bytes, size_t size, off_t offset,
              struct fuse_file_info *file)
{
    struct handle *handle = handle_from_file_info(file);
    handle->node->spec->type->write(handle, req, bytes, size, (size_t)offset);
}

void fs_poll(fuse_req_t req, fuse_ino_t, struct fuse_file_info *file,
             struct fuse_pollhandle *poll_handle)
{
    struct handle *handle = handle_from_file_info(file);
    if (poll_handle)
        handle_set_poll_handle(handle, poll_handle);
    fuse_reply_poll(req, (handle_is_readable(handle) ? POLLIN | POLLRDNORM : 0) |
                             (handle_is_open_for_writing(handle) ? POLLOUT | POLLWRNORM : 0));
}

/* Kernels before 5.16 ignore `noflush`. */
void fs_flush(fuse_req_t req, fuse_ino_t, struct fuse_file_info *file)
{
    struct handle *handle = handle_from_file_info(file);
    if (handle->needs_flush)
        handle->node->spec->type->flush(handle, req);
    else
        fuse_reply_err(req, 0);
}

/* Replies at once: RELEASE is a background request, and by default a dozen pending ones block every
 * later one. */
void fs_release(fuse_req_t req, fuse_ino_t, struct fuse_file_info *file)
{
    struct handle *handle = handle_from_file_info(file);
    if (handle->node->spec->type->commit)
        handle->node->spec->type->commit(handle);
    lock_release(handle, nullptr);
    handle_free(handle);
    fuse_reply_err(req, 0);
}
