#include "fs/core/deferred_create.h"

#include <assert.h>
#include <fcntl.h>
#include <string.h>
#include <utlist.h>

#include "fs/core/caller.h"
#include "fs/core/daemon.h"

static struct deferred_create *pending_creates;

static void refresh_then_create(struct call *call)
{
    call_refresh_then(call, 0, CONTAINER_OF(call, struct request, call)->node->spec->create);
}

void deferred_create_validate(struct request *request)
{
    assert(request->node->spec->creates_on_close);
    request->call.flags |= CALL_DRY_RUN;
    /* Shells ignore the error of a close, so a known outage must block or fail the open. */
    request_begin(request, daemon_state.runtime->is_connected ? request->node->spec->create
                                                              : refresh_then_create);
}

void deferred_create_cancel(struct deferred_create *create)
{
    if (!create->handle)
        return;
    create->handle = nullptr;
    timer_stop(daemon_state.store, &create->commit_timer);
    DL_DELETE(pending_creates, create);
}

static void begin_commit(struct deferred_create *create, fuse_req_t req)
{
    struct node *node = create->handle->node;
    deferred_create_cancel(create);
    request_begin_detachable(request_new(req, node, req ? request_reply_errno : nullptr),
                             node->spec->create);
}

void deferred_create_commit(struct deferred_create *create)
{
    if (create->handle)
        begin_commit(create, nullptr);
}

static void on_commit_timer(struct timer *timer)
{
    deferred_create_commit(CONTAINER_OF(timer, struct deferred_create, commit_timer));
}

/* A redirection duplicates the descriptor and closes the original before any write. Under `set -C`
 * it has neither flag. */
static bool may_be_redirection(const struct handle *handle)
{
    return handle->flags & (O_TRUNC | O_APPEND) || caller_is_shell(handle->opener_pid);
}

void deferred_create_start(struct deferred_create *create, struct handle *handle)
{
    assert(!create->handle);
    *create = (struct deferred_create){
        .handle = handle,
        .opener_process_id = caller_read_process_id(handle->opener_pid),
        .remaining_flush_count = may_be_redirection(handle) ? 2 : 1,
        .commit_timer.on_expire = on_commit_timer,
    };
    handle->needs_flush = true;
    DL_APPEND(pending_creates, create);
}

void deferred_create_flush(struct deferred_create *create, fuse_req_t req)
{
    if (create->handle && create->handle->opener_pid == fuse_req_ctx(req)->pid &&
        --create->remaining_flush_count == 0)
        begin_commit(create, req);
    else
        fuse_reply_err(req, 0);
}

static bool is_in_same_object(const struct node *first, const struct node *second)
{
    first = node_get_object_directory(first);
    second = node_get_object_directory(second);
    return first->spec == second->spec && strcmp(first->name, second->name) == 0;
}

void deferred_creates_commit_by_name(const struct node *node)
{
    struct deferred_create *create, *next;
    DL_FOREACH_SAFE (pending_creates, create, next) {
        const struct node *file = create->handle->node;
        if (strcmp(file->name, node->name) == 0 && is_in_same_object(file, node))
            deferred_create_commit(create);
    }
}

void deferred_creates_commit_for_wait(const struct handle *wait)
{
    struct deferred_create *create;
    DL_FOREACH (pending_creates, create) {
        if (is_in_same_object(create->handle->node, wait->node) &&
            (wait->opener_pid == create->handle->opener_pid ||
             caller_is_in_process_tree(wait->opener_pid, create->opener_process_id)))
            timer_set_if_earlier(daemon_state.store, &create->commit_timer, 0);
    }
}
