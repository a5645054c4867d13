#include "recipes/runtime/modification_time.h"

#include <sys/param.h>

/* The kernel may cache the result for as long again. */
constexpr int64_t CACHE_TIMEOUT_MS = MAX_STALENESS_MS / 2;
/* An object has one data znode, apart from those of removed predecessors. */
constexpr int32_t MAX_DATA_ZNODES = 16;

static void cache_and_complete(struct call *call, int64_t modified_ms)
{
    call->object->modified_ms = call->modified_ms = modified_ms;
    call->object->modified_valid_until_ms = object_get_time_ms(call->object) + CACHE_TIMEOUT_MS;
    call_succeed(call);
}

static void on_timeout(struct call *call)
{
    cache_and_complete(call, 0);
}

static void on_stat_reply(struct call *call, struct batch *batch)
{
    int64_t modified_ms = 0;
    bool is_known = !batch->is_connection_lost;
    for (const struct op *op = batch->ops; op; op = op->next) {
        is_known &= op->result == STORE_OK || op->result == STORE_NO_NODE;
        modified_ms = MAX(modified_ms, op->stat.modified_ms);
    }
    cache_and_complete(call, is_known ? modified_ms : 0);
}

static void on_listing_reply(struct call *call, struct batch *batch)
{
    const struct op *listing = batch_get_last_op(batch, OP_LIST);
    if (batch->is_connection_lost || listing->result != STORE_OK) {
        cache_and_complete(call, 0);
        return;
    }
    struct batch *stats = batch_new();
    batch_stat(stats, 0, "%s", listing->path);
    for (int32_t i = 0; i < MIN(listing->stat.child_count, MAX_DATA_ZNODES); i++)
        batch_stat(stats, 0, "%s/%s%s", listing->path, listing->children[i],
                   call->object->recipe->modification_znode);
    call_send_batch(call, stats, on_stat_reply);
}

void object_read_modification_time(struct call *call)
{
    const struct object *object = call->object;
    if (object_get_time_ms(object) < object->modified_valid_until_ms) {
        call->modified_ms = object->modified_ms;
        call_succeed(call);
        return;
    }
    if (call_set_lookup_timeout(call, on_timeout))
        return;
    struct batch *batch = batch_new();
    if (object->recipe->modification_znode) {
        batch_list(batch, 0, "%s", object->path);
        call_send_batch(call, batch, on_listing_reply);
    } else {
        batch_stat(batch, 0, "%s", object->path);
        call_send_batch(call, batch, on_stat_reply);
    }
}

static void on_settings_stat_reply(struct call *call, struct batch *batch)
{
    call->modified_ms = batch_get_last_op(batch, OP_STAT)->stat.modified_ms;
    call_succeed(call);
}

void object_read_settings_modification_time(struct call *call)
{
    if (call_set_lookup_timeout(call, call_succeed))
        return;
    struct batch *batch = batch_new();
    batch_stat(batch, 0, "%s", call->object->path);
    call_send_batch(call, batch, on_settings_stat_reply);
}
