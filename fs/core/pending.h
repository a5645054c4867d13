/* A FUSE request whose reply is deferred, and that a signal can interrupt. */
#pragma once

#include <fuse_lowlevel.h>

#include "recipes/store/store.h"

struct pending_request {
    /* nullptr unless the request is pending. */
    fuse_req_t req;
    void (*on_cancel)(struct pending_request *pending);
    int64_t grace_end_ms;
    struct timer timer;
    struct pending_request *prev, *next;
};

/* `on_cancel` runs after a signal, but no sooner than `grace_ms` from now. It runs from a timer,
 * never inside a recipe or libfuse, where replying would be unsafe. It should call pending_remove()
 * and reply; otherwise the request stays pending. */
void pending_add(struct pending_request *pending, fuse_req_t req, int64_t grace_ms,
                 void (*on_cancel)(struct pending_request *pending));
/* Runs `on_cancel` after at most `timeout_ms`, even without a signal. */
void pending_set_timeout(struct pending_request *pending, int64_t timeout_ms);
/* Returns the FUSE request to reply to, or nullptr if none is pending. */
fuse_req_t pending_remove(struct pending_request *pending);

size_t pending_count(void);
void pending_fail_all(int error);
