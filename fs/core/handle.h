/* A handle: an open file or directory. The file type of its node defines its behaviour. */
#pragma once

#include "fs/core/request.h"

struct pending_read;

/* The first member of each file type's handle struct. */
struct handle {
    struct node *node;
    /* The open flags. O_CREAT is set only if the name did not exist. */
    int flags;
    pid_t opener_pid;
    /* The open has O_CREAT, and may also have had O_EXCL, which OPEN does not show. */
    bool may_be_exclusive;
    /* The open ran the spec's `create`, so the utimensat that touch(1) sends next is a no-op. */
    bool did_create;
    /* Set it before handle_reply_open() to have the type's `flush` called. */
    bool needs_flush;
    /* The content that reads return, or nullptr if it has not been fetched. */
    struct shared_buffer *content;
    /* `handle_id` is from the spec's `find` or `create`, and `lock_id` from its `lock`. */
    uint64_t handle_id, lock_id;
    bool is_locked;
    /* For a stream: a read before this offset does not block. */
    size_t buffered_end;

    struct pending_read *pending_reads;
    struct fuse_pollhandle *poll_handle;
    struct timer wake_timer;
    /* Links in the node's `handles`, and in the list of all handles. */
    struct handle *prev, *next, *prev_open, *next_open;
};

/* Allocates the struct of the node's file type, and pins `node`. */
struct handle *handle_new(struct node *node, int flags, pid_t opener_pid);
/* Runs the type's `close`. Pending reads are dropped without a reply. */
void handle_free(struct handle *handle);
struct handle *handle_from_file_info(const struct fuse_file_info *file);
bool handle_is_open_for_reading(const struct handle *handle);
bool handle_is_open_for_writing(const struct handle *handle);
/* Whether the handle is writable, with neither the O_NONBLOCK of touch(1) nor the O_DSYNC that
 * locks a file. */
bool handle_may_write_content(const struct handle *handle);

/* Replies to the OPEN with success. */
void handle_reply_open(struct handle *handle, fuse_req_t req);
/* Frees the handle, and replies to the OPEN with the errno `error`. */
void handle_fail_open(struct handle *handle, fuse_req_t req, int error);
/* Like request_new(), and also sets the request's `handle` and the call's `handle_id`. */
struct request *handle_new_request(struct handle *handle, fuse_req_t req,
                                   request_callback *on_complete);
/* Completes an open: fails it with the call's errno, or makes the call's output the content. */
request_callback handle_open_with_output;
/* Takes a new reference to `content`. nullptr sets an empty content. */
void handle_set_content(struct handle *handle, struct shared_buffer *content);
/* A file type's `read`, for a handle whose `content` is set. */
void handle_read_content(struct handle *handle, fuse_req_t req, size_t size, size_t offset);
/* Replies to a READ with up to `size` bytes of `text`, from `offset`. */
void reply_buffer_range(fuse_req_t req, const struct byte_buffer *text, size_t size, size_t offset);

/* Whether a read would return without waiting. */
bool handle_is_readable(const struct handle *handle);
/* Defers a READ until the handle is readable. A signal fails it with EINTR. */
void handle_enqueue_read(struct handle *handle, fuse_req_t req, size_t size, size_t offset);
/* Takes ownership of `poll_handle`, which may be nullptr, and destroys the previous one. */
void handle_set_poll_handle(struct handle *handle, struct fuse_pollhandle *poll_handle);
/* Retries the pending reads and notifies poll(2). Must not be called from inside a recipe. */
void handle_wake_now(struct handle *handle);
/* Schedules handle_wake_now() on a timer, so it is safe inside a recipe. */
void handle_wake(struct handle *handle);

/* Frees every handle at shutdown, without running any `commit`. */
void handles_free(void);
