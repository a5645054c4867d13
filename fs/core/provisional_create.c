#include "fs/core/provisional_create.h"

#include <errno.h>
#include <fcntl.h>

#include "fs/core/daemon.h"

/* How long a file that stays open, with no write and no lock, delays the start of a round. */
constexpr int64_t CONFIRMATION_TIMEOUT_MS = 250;

unsigned provisional_create_get_flags(const struct handle *handle)
{
    /* cp and install create their target without O_TRUNC, but with a restricted mode. */
    bool is_copy = handle->flags & O_CREAT && (~handle->node->creation_mode & DEFFILEMODE);
    bool is_provisional = handle->node->spec->confirm && handle_may_write_content(handle) &&
                          (handle->flags & (O_TRUNC | O_APPEND) || is_copy);
    return is_provisional ? CALL_PROVISIONAL : 0;
}

static struct request *new_request(struct provisional_create *create, fuse_req_t req,
                                   request_callback *on_complete)
{
    create->needs_confirmation = false;
    timer_stop(daemon_state.store, &create->confirmation_timer);
    struct request *request = request_new(req, create->node, on_complete);
    request->call.handle_id = create->handle_id;
    request->call.flags = create->node->spec->is_unordered ? CALL_UNORDERED : 0;
    return request;
}

void provisional_create_confirm(struct provisional_create *create)
{
    if (create->needs_confirmation)
        request_begin(new_request(create, nullptr, nullptr), create->node->spec->confirm);
}

static void on_confirmation_timer(struct timer *timer)
{
    provisional_create_confirm(CONTAINER_OF(timer, struct provisional_create, confirmation_timer));
}

void provisional_create_start(struct provisional_create *create, const struct request *request)
{
    *create = (struct provisional_create){
        .node = request->node,
        .handle_id = request->call.handle_id,
        .needs_confirmation = request->call.handle_id && request->call.flags & CALL_PROVISIONAL,
        .confirmation_timer.on_expire = on_confirmation_timer,
    };
    if (create->needs_confirmation)
        timer_set(daemon_state.store, &create->confirmation_timer,
                  store_get_time_ms(daemon_state.store) + CONFIRMATION_TIMEOUT_MS);
}

static void on_undone(struct request *, fuse_req_t req)
{
    fuse_reply_err(req, EPERM);
}

bool provisional_create_undo(struct provisional_create *create, fuse_req_t req)
{
    if (!create->handle_id)
        return false;
    struct request *request = new_request(create, req, on_undone);
    create->handle_id = 0;
    request_begin_detachable(request, create->node->spec->undo);
    return true;
}
