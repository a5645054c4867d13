/* The lock of a handle, taken by flock(2) or by an open with O_DSYNC. Every lock is exclusive,
 * which the recipe enforces. */
#pragma once

#include "fs/core/handle.h"

/* Begins the spec's `lock`. `on_complete` must call lock_apply_result(). */
void lock_acquire(struct handle *handle, fuse_req_t req, bool is_nonblocking,
                  request_callback *on_complete);
/* Records the lock in the request's handle if the call has succeeded. */
void lock_apply_result(const struct request *request);
/* Begins the spec's `unlock` if the handle is locked. Replies to `req` unless it is nullptr. */
void lock_release(struct handle *handle, fuse_req_t req);
