#include "recipes/barrier/lifecycle.h"

#include <errno.h>

#include "recipes/barrier/cache.h"
#include "recipes/barrier/paths.h"
#include "recipes/barrier/settings.h"
#include "recipes/base/fields.h"
#include "recipes/runtime/delete_tree.h"

struct lifecycle_state {
    /* Of the barrier that the call's latest multi creates or deletes. */
    uint64_t barrier_id;
};

static void on_create_committed(struct call *call)
{
    barrier_invalidate_record(barrier_from_call(call));
    call->object->exists = true;
    call_succeed(call);
}

static void create_barrier(struct call *call)
{
    static const char *const child_names[] = {NAMES_ZNODE, TICKETS_ZNODE, EXPECT_ZNODE,
                                              NOTIFY_ZNODE, nullptr};
    struct lifecycle_state *state = CALL_STATE(call, struct lifecycle_state);
    const struct object *object = call->object;
    if (object->exists) {
        bool is_own =
            call->is_outcome_unknown && barrier_from_call(call)->record.id == state->barrier_id;
        call_complete(call, is_own ? 0 : EEXIST);
        return;
    }
    state->barrier_id = object_generate_id(object);
    AUTO_BUFFER struct byte_buffer data = {};
    record_format(&(struct record){.id = state->barrier_id, .padding_bytes = RECORD_PADDING_BYTES},
                  &data);
    struct batch *batch = call_begin_write(call, on_create_committed);
    batch_create(batch, 0, &data, "%s", object->path);
    object_add_data_znodes(object, batch, state->barrier_id, child_names);
}

void barrier_create(struct call *call)
{
    call_refresh_then(call, 0, create_barrier);
}

static void on_remove_committed(struct call *call)
{
    barrier_set_unavailable(barrier_from_call(call), NO_ERROR);
    call_succeed(call);
}

static void remove_barrier(struct call *call)
{
    const struct barrier *barrier = barrier_from_call(call);
    struct lifecycle_state *state = CALL_STATE(call, struct lifecycle_state);
    int error_code = call->object->error.code;
    if (error_code == EBADMSG) {
        delete_object_tree(call);
        return;
    }
    /* The id of an unsupported record is unknown, so it may still be the same barrier. */
    if (call->is_outcome_unknown && barrier->record.id != state->barrier_id &&
        error_code != unsupported_record_error.code) {
        call_succeed(call);
        return;
    }
    if (call_fail_if_unavailable(call) || barrier_reject_if_in_use(call, "it cannot be removed"))
        return;
    if (!barrier->data_path) {
        call_retry(call);
        return;
    }
    state->barrier_id = barrier->record.id;
    struct batch *batch = call_begin_write(call, on_remove_committed);
    if (!barrier->record.no_notify)
        batch_delete(batch, ANY_VERSION, NOTIFY_PATH, barrier->data_path);
    batch_delete(batch, ANY_VERSION, NAMES_PATH, barrier->data_path);
    batch_delete(batch, ANY_VERSION, TICKETS_PATH, barrier->data_path);
    batch_delete(batch, ANY_VERSION, EXPECT_PATH, barrier->data_path);
    batch_delete(batch, ANY_VERSION, "%s", barrier->data_path);
    batch_delete(batch, barrier->record_stat.version, "%s", call->object->path);
}

void barrier_remove(struct call *call)
{
    call_refresh_then(call, REFRESH_MEMBER_LIST, remove_barrier);
}
