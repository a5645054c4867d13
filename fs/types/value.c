#include "fs/types/value.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "fs/core/daemon.h"
#include "fs/core/deferred_create.h"
#include "fs/core/error_log.h"
#include "fs/core/lock.h"
#include "fs/core/provisional_create.h"
#include "fs/types/temporary_file.h"

/* Only bounds the memory; each recipe has its own, lower limit. */
constexpr size_t MAX_VALUE_BYTES = (size_t)64 * 1024;
/* Shells do not repeat a write after EINTR, so a worker that handles SIGTERM would lose its last
 * checkpoint to a slow server. */
constexpr int64_t WRITE_INTERRUPT_GRACE_MS = 1000;

struct value_handle {
    struct handle handle;
    /* The result of the successful writes so far, or nullptr before the first. */
    struct shared_buffer *written_value;
    /* The result of the write in progress. The kernel sends one write at a time. */
    struct shared_buffer *pending_value;
    struct deferred_create deferred;
    struct provisional_create provisional;
};

static struct value_handle *get_value_handle(const struct handle *handle)
{
    return CONTAINER_OF(handle, struct value_handle, handle);
}

/* Programs ignore the error of a read more often than that of an open, so the content is fetched
 * now. The exception is a file that may be opened only to be locked, which must not wait for
 * ZooKeeper. */
static void fetch_and_open(struct handle *handle, fuse_req_t req)
{
    const struct file_spec *spec = handle->node->spec;
    bool needs_content = (handle_is_open_for_reading(handle) && !spec->lock) ||
                         (handle->flags & O_APPEND && spec->write);
    if (spec->read && needs_content) {
        request_read(handle_new_request(handle, req, handle_open_with_output));
        return;
    }
    if (!spec->read) {
        struct byte_buffer text = {};
        if (spec->render)
            spec->render(&text);
        struct shared_buffer *content = shared_buffer_from(&text);
        handle_set_content(handle, content);
        shared_buffer_unref(content);
    }
    handle_reply_open(handle, req);
}

static void on_locked_at_open(struct request *request, fuse_req_t req)
{
    struct handle *handle = request->handle;
    lock_apply_result(request);
    if (!request->call.error_code) {
        handle_reply_open(handle, req);
        return;
    }
    /* The opener gets no descriptor, so nothing else would end the membership that its open
     * created. */
    if (request->call.error_code != EAGAIN && handle->node->spec->undo &&
        handle->node->spec->is_unordered) {
        handle->is_locked = true;
        handle->lock_id = handle->handle_id;
        lock_release(handle, nullptr);
    }
    handle_fail_open(handle, req, request->call.error_code);
}

static void on_found(struct request *request, fuse_req_t req)
{
    struct handle *handle = request->handle;
    const struct file_spec *spec = handle->node->spec;
    handle->handle_id = request->call.handle_id;
    if (request->call.error_code)
        handle_fail_open(handle, req, request_get_lookup_errno(request));
    /* O_DSYNC locks the file in the open: Linux has no O_EXLOCK, and a process can be killed
     * between its open and its flock. */
    else if (handle->flags & O_DSYNC && handle->did_create && spec->lock && !spec->write)
        lock_acquire(handle, req, handle->flags & O_NONBLOCK, on_locked_at_open);
    else
        fetch_and_open(handle, req);
}

/* After ESTALE the kernel retries the open, and fs_lookup() then reports that the file exists. So
 * an open with O_EXCL fails with EEXIST, and any other reaches OPEN again. */
static void fail_if_exclusive(struct handle *handle, fuse_req_t req)
{
    node_add_retry_pid(handle->node, handle->opener_pid);
    handle_fail_open(handle, req, ESTALE);
}

static void on_created(struct request *request, fuse_req_t req)
{
    struct value_handle *file = get_value_handle(request->handle);
    const struct call *call = &request->call;
    if (call->error_code == EEXIST && !call->error_message && call->flags & CALL_EXCLUSIVE) {
        fail_if_exclusive(&file->handle, req);
        return;
    }
    if (!call->error_code && call->flags & CALL_DRY_RUN)
        deferred_create_start(&file->deferred, &file->handle);
    else if (!call->error_code && request->node->spec->undo)
        provisional_create_start(&file->provisional, request);
    on_found(request, req);
}

/* Fails the open and returns true if it is, or may be, that of an editor's temporary file. */
[[nodiscard]] static bool reject_temporary_file(struct handle *handle, fuse_req_t req)
{
    struct node *directory = handle->node->parent;
    bool was_tested = directory->has_temporary_file_creator &&
                      directory->temporary_file_creator_pid == handle->opener_pid;
    directory->has_temporary_file_creator &= !was_tested;
    enum temporary_file_class file_class =
        handle->may_be_exclusive ? classify_temporary_file(handle) : TEMPORARY_FILE_NEVER;
    if (file_class == TEMPORARY_FILE_NEVER)
        return false;
    /* After EEXIST, mkstemp(3) retries with another name. */
    if (file_class == TEMPORARY_FILE_ALWAYS || was_tested) {
        error_log_append(handle->node, nullptr, temporary_file_error.message);
        handle_fail_open(handle, req, temporary_file_error.code);
    } else {
        directory->has_temporary_file_creator = true;
        directory->temporary_file_creator_pid = handle->opener_pid;
        fail_if_exclusive(handle, req);
    }
    return true;
}

static void begin_create(struct handle *handle, fuse_req_t req)
{
    const struct file_spec *spec = handle->node->spec;
    if (spec->undo && reject_temporary_file(handle, req))
        return;
    if (spec->undo)
        deferred_creates_commit_by_name(handle->node);
    struct request *request = handle_new_request(handle, req, on_created);
    request->call.flags =
        (handle->may_be_exclusive ? CALL_EXCLUSIVE : 0) | provisional_create_get_flags(handle);
    if (spec->creates_on_close && handle_may_write_content(handle))
        deferred_create_validate(request);
    else
        request_begin(request, spec->create);
}

static void open_value(struct handle *handle, fuse_req_t req)
{
    const struct file_spec *spec = handle->node->spec;
    handle->did_create =
        spec->create && (handle_is_open_for_writing(handle) || handle->flags & O_CREAT);
    if (handle->did_create)
        begin_create(handle, req);
    else if (spec->lock || handle->node->is_entry_cached)
        request_find(handle_new_request(handle, req, on_found));
    else
        fetch_and_open(handle, req);
}

static void on_content_fetched(struct request *request, fuse_req_t req)
{
    if (request->call.error_code) {
        fuse_reply_err(req, request->call.error_code);
        return;
    }
    handle_set_content(request->handle, request->call.output);
    handle_read_content(request->handle, req, request->size, request->offset);
}

static void read_value(struct handle *handle, fuse_req_t req, size_t size, size_t offset)
{
    if (handle->content) {
        handle_read_content(handle, req, size, offset);
        return;
    }
    struct request *request = handle_new_request(handle, req, on_content_fetched);
    request->size = size;
    request->offset = offset;
    request_read(request);
}

static void on_stored(struct request *request, fuse_req_t req)
{
    struct value_handle *file = get_value_handle(request->handle);
    if (request->call.error_code) {
        fuse_reply_err(req, request->call.error_code);
        return;
    }
    shared_buffer_unref(file->written_value);
    file->written_value = shared_buffer_ref(file->pending_value);
    handle_set_content(&file->handle, file->written_value);
    file->handle.handle_id = request->call.handle_id;
    fuse_reply_write(req, request->size);
}

/* A process that has locked the file meant to create it, so that create is not undone. */
static void reject_write(struct value_handle *file, fuse_req_t req)
{
    const struct node *node = file->handle.node;
    error_log_append(node, nullptr,
                     node->spec->create ? "the file keeps no content; check the name, and use touch"
                                        : "the file keeps no content; only lock it");
    deferred_create_cancel(&file->deferred);
    if (file->handle.is_locked || !provisional_create_undo(&file->provisional, req))
        fuse_reply_err(req, EPERM);
}

static void write_value(struct handle *handle, fuse_req_t req, const char *bytes, size_t size,
                        size_t offset)
{
    struct value_handle *file = get_value_handle(handle);
    if (!handle->node->spec->write) {
        reject_write(file, req);
        return;
    }
    /* A first write at the start replaces the value, whatever was read before. */
    const struct shared_buffer *previous = file->written_value;
    if (!previous && (offset || handle->flags & O_APPEND))
        previous = handle->content;
    struct byte_buffer value = {};
    if (previous)
        buffer_append(&value, buffer_get_string(&previous->buffer), previous->buffer.length);
    if (handle->flags & O_APPEND)
        offset = value.length;
    if (offset > MAX_VALUE_BYTES || offset + size > MAX_VALUE_BYTES) {
        buffer_free(&value);
        reply_error(req, handle->node, nullptr,
                    (struct error){EFBIG, "the limit for a value is 4 KiB; shorten it"});
        return;
    }
    buffer_overwrite(&value, offset, bytes, size);

    struct request *request = handle_new_request(handle, req, on_stored);
    request->size = size;
    if (daemon_state.runtime->is_connected)
        request->interrupt_grace_ms = WRITE_INTERRUPT_GRACE_MS;
    buffer_append(&request->call.input, value.bytes, value.length);
    shared_buffer_unref(file->pending_value);
    file->pending_value = shared_buffer_from(&value);
    request_begin(request, handle->node->spec->write);
}

/* Truncates the value that later writes extend. Nothing is stored. */
static struct error truncate_value(struct node *, struct handle *handle, size_t size)
{
    if (!handle)
        return NO_ERROR;
    struct value_handle *file = get_value_handle(handle);
    const struct shared_buffer *previous =
        file->written_value ? file->written_value : handle->content;
    if (previous && size < previous->buffer.length) {
        struct byte_buffer value = {};
        buffer_append(&value, previous->buffer.bytes, size);
        shared_buffer_unref(file->written_value);
        file->written_value = shared_buffer_from(&value);
    }
    return NO_ERROR;
}

static void flush_value(struct handle *handle, fuse_req_t req)
{
    deferred_create_flush(&get_value_handle(handle)->deferred, req);
}

static void commit_value(struct handle *handle)
{
    deferred_create_commit(&get_value_handle(handle)->deferred);
}

static void close_value(struct handle *handle)
{
    struct value_handle *file = get_value_handle(handle);
    deferred_create_cancel(&file->deferred);
    provisional_create_confirm(&file->provisional);
    shared_buffer_unref(file->written_value);
    shared_buffer_unref(file->pending_value);
}

const struct file_type value_file_type = {
    .mode = S_IFREG,
    .handle_size = sizeof(struct value_handle),
    .open = open_value,
    .read = read_value,
    .write = write_value,
    .truncate = truncate_value,
    .flush = flush_value,
    .commit = commit_value,
    .close = close_value,
};
