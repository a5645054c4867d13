#include "recipes/runtime/lookup.h"

#include <errno.h>

static void complete_from_cache(struct call *call)
{
    const struct object *object = call->object;
    if (object->recipe->complete_lookup)
        object->recipe->complete_lookup(call);
    else
        call_complete(call, object->exists ? 0 : ENOENT);
}

static void on_probe_reply(struct call *call, struct batch *batch)
{
    struct object *object = call->object;
    const struct op *probe = batch_get_last_op(batch, object->recipe->is_live ? OP_GET : OP_STAT);
    bool exists = probe->result == STORE_OK;
    bool is_conclusive =
        probe->result == STORE_NO_NODE ||
        (exists && (!object->recipe->is_live || object->recipe->is_live(&probe->data)));
    if (batch->is_connection_lost || !is_conclusive) {
        call_refresh_then(call, 0, complete_from_cache);
        return;
    }
    if (!object->has_cache)
        object->exists = exists;
    call_complete(call, exists ? 0 : ENOENT);
}

/* `ls -l` looks every object up and uses none, so a probe leaves no watch and builds no cache. */
static void send_probe(struct call *call)
{
    const struct object *object = call->object;
    struct batch *batch = batch_new();
    batch_sync(batch);
    if (object->recipe->is_live)
        batch_get(batch, 0, "%s", object->path);
    else
        batch_stat(batch, 0, "%s", object->path);
    call_send_batch(call, batch, on_probe_reply);
}

void object_find(struct call *call)
{
    const struct object *object = call->object;
    if (!object->exists && !object->has_cache && object->runtime->is_connected &&
        !(call->flags & CALL_LINEARIZABLE))
        send_probe(call);
    else if (!object->exists || !call_set_lookup_timeout(call, call_succeed))
        call_refresh_then(call, 0, complete_from_cache);
}
