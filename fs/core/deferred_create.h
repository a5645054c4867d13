/* A finish or a mark cannot be undone, and every write to its file is rejected. So an open that may
 * be followed by a write only validates it. It is committed when the file is closed, unless a write
 * has cancelled it. */
#pragma once

#include "fs/core/handle.h"

/* Starts zeroed, which is the state "not pending". */
struct deferred_create {
    /* nullptr unless pending. */
    struct handle *handle;
    /* Read at the open, since the thread that opened the file may exit. 0 if unknown. */
    pid_t opener_process_id;
    /* How many more times the opener closes a descriptor before the file counts as closed. */
    unsigned remaining_flush_count;
    struct timer commit_timer;
    struct deferred_create *prev, *next;
};

/* Begins the dry run of the spec's `create`. The spec must have `creates_on_close`. */
void deferred_create_validate(struct request *request);
/* After a successful dry run, and before handle_reply_open(). */
void deferred_create_start(struct deferred_create *create, struct handle *handle);

/* Replies to a FLUSH. The last one begins the commit, and gets its result. */
void deferred_create_flush(struct deferred_create *create, fuse_req_t req);
/* These two do nothing unless `create` is pending. */
void deferred_create_commit(struct deferred_create *create);
void deferred_create_cancel(struct deferred_create *create);

/* Commits the pending creates that have the name of `node`, in its object. Call it before ending
 * the membership or claim that they belong to. */
void deferred_creates_commit_by_name(const struct node *node);
/* Call it when `wait` opens a waiting file. Schedules the commit of the pending creates in its
 * object that the waiting process or one of its ancestors opened: those files may stay open until
 * the wait returns, which would deadlock. Any other process waits for the close. */
void deferred_creates_commit_for_wait(const struct handle *wait);
