/* A request: a recipe's call about a node, with the FUSE request that waits for it, if any. */
#pragma once

#include "fs/core/node.h"
#include "fs/core/pending.h"

struct request;

/* Runs once the call has completed, and never inside a recipe, so it may begin another call. It
 * must reply to `req`, which is nullptr if there was no FUSE request. An interrupted call completes
 * with EINTR. */
typedef void request_callback(struct request *request, fuse_req_t req);

struct request {
    struct call call;
    struct node *node;
    /* For the creator of the request to pass to `on_complete`. `secondary_node` is unpinned when
     * the request is freed. */
    struct node *secondary_node;
    struct handle *handle;
    size_t size, offset;
    /* How long after its beginning a signal may cancel the call. The creator may raise it. */
    int64_t interrupt_grace_ms;

    /* The rest is private to request.c. */
    request_callback *on_complete;
    fuse_req_t req;
    struct pending_request pending;
    bool is_starting, is_complete;
    struct request *prev, *next;
    /* The call is in progress, but the system call that requested it has returned. */
    bool is_detached;
    struct request *prev_detached, *next_detached;
    /* Begins once no detached request precedes this one, or else at `delay_deadline_ms`. */
    call_fn *delayed_operation;
    int64_t delay_deadline_ms;
    /* Set by request_find(). Such a request is never delayed. */
    bool is_directory_lookup;
};

/* The caller sets the call's `input`, `handle_id` and `flags`, and then begins the request. On
 * failure, the call's message is appended to the error log. The request is freed after
 * `on_complete`, which may be nullptr. */
struct request *request_new(fuse_req_t req, struct node *node, request_callback *on_complete);
/* `on_complete` may run, and the request be freed, before this returns. */
void request_begin(struct request *request, call_fn *operation);
/* For a change that must be stored even if no process waits for it. The call outlasts an outage. If
 * `req` is interrupted or a session timeout old, it gets EINTR or EHOSTUNREACH, `on_complete` does
 * not run, and the call continues. While the request has no `req`, later requests about its name or
 * object wait for it. The node must have a name that the user chose. */
void request_begin_detachable(struct request *request, call_fn *operation);
/* Begins the `find` of the node's spec. */
void request_find(struct request *request);
/* Begins the spec's `read`, which is linearizable for a setting. */
void request_read(struct request *request);
/* Begins the spec's `list`, which is always linearizable. */
void request_list(struct request *request);
/* Cancels and frees a CALL_NO_TIMEOUT request that has no `req`. `on_complete` does not run. */
void request_cancel(struct request *request);

size_t request_get_output_length(const struct request *request);
/* The errno to reply with after a `find`. For an entry that the kernel caches, ENOENT becomes
 * ESTALE, which makes the kernel repeat the lookup, and then fail or create the file as usual. */
int request_get_lookup_errno(const struct request *request);
/* Replies with the call's errno, which may be 0. */
request_callback request_reply_errno;

/* Runs `on_complete` of each completed request. Returns true if that began or cancelled a call, in
 * which case the event loop must not sleep. */
[[nodiscard]] bool requests_dispatch_completed(void);
/* Whether a list that was written and closed has not been stored yet. */
bool requests_have_unstored_list(void);
/* Cancels all requests at shutdown. */
void requests_close(void);
