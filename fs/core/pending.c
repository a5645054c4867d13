#include "fs/core/pending.h"

#include <assert.h>
#include <utlist.h>

#include "fs/core/daemon.h"

static struct pending_request *pending_requests;
static size_t request_count;

static void on_cancel_timer(struct timer *timer)
{
    struct pending_request *pending = CONTAINER_OF(timer, struct pending_request, timer);
    pending->on_cancel(pending);
}

/* libfuse may call this from fuse_req_interrupt_func(), and uses the request afterwards, so it must
 * not reply. */
static void on_interrupt(fuse_req_t, void *context)
{
    struct pending_request *pending = context;
    timer_set_if_earlier(daemon_state.store, &pending->timer, pending->grace_end_ms);
}

void pending_add(struct pending_request *pending, fuse_req_t req, int64_t grace_ms,
                 void (*on_cancel)(struct pending_request *pending))
{
    assert(req && !pending->req);
    *pending = (struct pending_request){
        .req = req,
        .on_cancel = on_cancel,
        .grace_end_ms = grace_ms ? store_get_time_ms(daemon_state.store) + grace_ms : 0,
        .timer.on_expire = on_cancel_timer,
    };
    DL_APPEND(pending_requests, pending);
    request_count++;
    fuse_req_interrupt_func(req, on_interrupt, pending);
}

void pending_set_timeout(struct pending_request *pending, int64_t timeout_ms)
{
    timer_set_if_earlier(daemon_state.store, &pending->timer,
                         store_get_time_ms(daemon_state.store) + timeout_ms);
}

fuse_req_t pending_remove(struct pending_request *pending)
{
    fuse_req_t req = pending->req;
    if (!req)
        return nullptr;
    pending->req = nullptr;
    fuse_req_interrupt_func(req, nullptr, nullptr);
    timer_stop(daemon_state.store, &pending->timer);
    DL_DELETE(pending_requests, pending);
    request_count--;
    return req;
}

size_t pending_count(void)
{
    return request_count;
}

void pending_fail_all(int error)
{
    while (pending_requests)
        fuse_reply_err(pending_remove(pending_requests), error);
}
