#include "recipes/runtime/listing.h"

#include "recipes/base/names.h"
#include "recipes/runtime/scheduler.h"

struct listing {
    struct object object;
    struct shared_buffer *names;
};

static struct listing *listing_from_object(struct object *object)
{
    return CONTAINER_OF(object, struct listing, object);
}

static void on_list_reply(struct object *object, struct batch *batch)
{
    const struct op *list = batch_get_last_op(batch, OP_LIST);
    struct byte_buffer names = {};
    for (int32_t i = 0; list->result == STORE_OK && i < list->stat.child_count; i++) {
        AUTO_FREE char *name = decode_canonical_znode_name(list->children[i], validate_name);
        if (name)
            buffer_append_line(&names, name);
    }
    struct listing *listing = listing_from_object(object);
    shared_buffer_unref(listing->names);
    listing->names = shared_buffer_from(&names);
    object->error = store_result_to_error(list->result);
    object_complete_refresh(object);
}

static void refresh(struct object *object, struct batch *batch, unsigned)
{
    batch_list(batch, 0, "%s", object->name);
    object_send_batch(object, batch, on_list_reply);
}

static void return_names(struct call *call)
{
    if (!call_fail_on_error(call, call->object->error))
        call_return_shared_output(call, listing_from_object(call->object)->names);
}

void listing_read(struct call *call)
{
    call_refresh_then(call, 0, return_names);
}

static void destroy(struct object *object)
{
    shared_buffer_unref(listing_from_object(object)->names);
}

const struct recipe listing_recipe = {
    .directory_name = "",
    .type_name = "directory",
    .object_size = sizeof(struct listing),
    .refresh = refresh,
    .destroy = destroy,
};
