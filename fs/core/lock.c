#include "fs/core/lock.h"

#include <assert.h>

#include "fs/core/deferred_create.h"

void lock_acquire(struct handle *handle, fuse_req_t req, bool is_nonblocking,
                  request_callback *on_complete)
{
    assert(handle->node->spec->lock);
    struct request *request = handle_new_request(handle, req, on_complete);
    request->call.owned_lock_id = handle->is_locked ? handle->lock_id : 0;
    request->call.flags = is_nonblocking ? CALL_NONBLOCKING : 0;
    if (handle->node->spec->is_unordered)
        request->call.flags |= CALL_UNORDERED;
    request_begin(request, handle->node->spec->lock);
}

void lock_apply_result(const struct request *request)
{
    struct handle *handle = request->handle;
    if (request->call.error_code)
        return;
    /* An fstat may have fetched the content while the previous holder could still change it. */
    if (!handle->is_locked && !handle_is_open_for_writing(handle) && handle->node->spec->read) {
        shared_buffer_unref(handle->content);
        handle->content = nullptr;
    }
    handle->is_locked = true;
    handle->lock_id = request->call.handle_id;
}

void lock_release(struct handle *handle, fuse_req_t req)
{
    if (!handle->is_locked) {
        if (req)
            fuse_reply_err(req, 0);
        return;
    }
    handle->is_locked = false;
    deferred_creates_commit_by_name(handle->node);
    struct request *request = request_new(req, handle->node, req ? request_reply_errno : nullptr);
    request->call.handle_id = handle->lock_id;
    request->call.flags = CALL_UNORDERED;
    request_begin(request, handle->node->spec->unlock);
}
