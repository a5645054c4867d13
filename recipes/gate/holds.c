#include "recipes/gate/holds.h"

#include <errno.h>
#include <string.h>

#include "recipes/base/names.h"
#include "recipes/gate/state.h"

/* From this many holds on, each addition writes the gate's record. That serializes the mounts, so
 * that together they cannot pass a limit. */
constexpr unsigned SERIALIZED_ADD_THRESHOLD = 1024;
constexpr int64_t MODIFICATION_TIME_INTERVAL_MS = 500;

static void ignore_reply(struct batch *)
{
}

/* ZooKeeper keeps no time for a change of children. The write is a multi of its own, since its
 * version check fails whenever another mount has just done the same. */
static void update_modification_time(struct gate *gate)
{
    int64_t now_ms = object_get_time_ms(&gate->object);
    if (now_ms < gate->next_modification_write_ms)
        return;
    gate->next_modification_write_ms = now_ms + MODIFICATION_TIME_INTERVAL_MS;
    struct batch *batch = batch_new();
    gate_add_record_update(gate, batch, gate->record.last_open_zxid);
    batch_send(gate->object.runtime->store, batch, ignore_reply, nullptr);
}

struct hold_addition {
    /* Written into the hold, so that the call can recognise it. */
    uint64_t creation_id;
};

static uint64_t get_creation_id(const struct call *call)
{
    return CALL_STATE(call, struct hold_addition)->creation_id;
}

static void complete_addition(struct call *call, bool is_creator)
{
    call->handle_id = is_creator ? get_creation_id(call) : 0;
    call_complete(call, !is_creator && call->flags & CALL_EXCLUSIVE ? EEXIST : 0);
}

/* Keeps `listed_version` in step with the znode, so that the next call needs no listing. */
static void cache_added_hold(const struct call *call)
{
    struct gate *gate = gate_from_call(call);
    if (hold_find(gate, call->entry_name))
        return;
    /* The multi of the first hold has written the gate's znode already. */
    if (gate->stat.child_count)
        update_modification_time(gate);
    AUTO_FREE char *znode = encode_znode_name(call->entry_name);
    hold_get_or_create(gate, znode);
    gate->listed_version++;
}

static void on_add_committed(struct call *call)
{
    cache_added_hold(call);
    complete_addition(call, true);
}

static void on_added_by_other_call(struct call *call)
{
    cache_added_hold(call);
    complete_addition(call, false);
}

/* A waiter could miss a short opening. So a multi that adds a hold either checks that another hold
 * still exists, or records in `last_open_zxid` that the gate was open. */
static void add_precondition(const struct gate *gate, struct batch *batch)
{
    if (gate->holds)
        batch_check(batch, ANY_VERSION, "%s/%s", gate->object.path, gate->holds->znode);
    if (!gate->holds || HASH_COUNT(gate->holds) >= SERIALIZED_ADD_THRESHOLD)
        gate_add_record_update(gate, batch,
                               gate->stat.child_count ? gate->record.last_open_zxid
                                                      : gate->stat.children_zxid);
}

static void add_hold_creation(struct call *call)
{
    struct gate *gate = gate_from_call(call);
    struct batch *batch = gate_begin_write(call, on_add_committed);
    if (!batch->ops)
        add_precondition(gate, batch);
    AUTO_FREE char *znode = encode_znode_name(call->entry_name);
    struct hold_record record = {.host = call->object->runtime->host,
                                 .creation_id = get_creation_id(call)};
    AUTO_BUFFER struct byte_buffer data = {};
    hold_record_format(&record, &data);
    batch_create(batch, 0, &data, "%s/%s", call->object->path, znode);
    gate->new_hold_count++;
    gate->new_name_bytes += strlen(call->entry_name);
}

/* Whether another call in the multi being built creates the same hold. */
static bool is_being_added(const struct call *call)
{
    for (const struct call *other = call->object->committing_calls; other; other = other->next)
        if (strcmp(other->entry_name, call->entry_name) == 0)
            return true;
    return false;
}

static void handle_existing_hold(struct call *call, const struct hold *hold)
{
    /* A deposed leader can show a hold that has since been removed. After a lost reply, only the
     * hold's data tells whether this call created it. */
    unsigned required_flags = REFRESH_FENCE | (call->is_outcome_unknown ? REFRESH_OWNERS : 0);
    if ((call->refresh_flags & required_flags) != required_flags)
        call_refresh_then(call, call->refresh_flags | required_flags, call->continuation);
    else if (!call->is_outcome_unknown)
        complete_addition(call, false);
    else if (!call_fail_on_error(call, store_result_to_error(hold->read_result)))
        complete_addition(call, hold->record.creation_id == get_creation_id(call));
}

static void add_hold(struct call *call)
{
    struct gate *gate = gate_from_call(call);
    /* If the listing is empty and the stat is not, a hold was created between the two reads, and
     * neither precondition can be built. */
    gate->is_cache_valid &= gate->holds || !gate->stat.child_count || gate_is_unreadable(gate);
    if (gate_retry_if_cache_invalid(call) || call_fail_if_unavailable(call))
        return;
    if (!call->object->writes)
        gate->new_hold_count = gate->new_name_bytes = 0;
    const struct hold *hold = hold_find(gate, call->entry_name);
    size_t name_bytes = gate->name_bytes + gate->new_name_bytes + strlen(call->entry_name);
    if (hold)
        handle_existing_hold(call, hold);
    else if (is_being_added(call))
        gate_begin_write(call, on_added_by_other_call);
    else if (HASH_COUNT(gate->holds) + gate->new_hold_count >= MAX_MEMBER_COUNT)
        call_fail(call, ENOSPC, "the limit is 10,000 holds on a gate; use several gates");
    else if (name_bytes > MAX_MEMBER_NAME_TOTAL_BYTES)
        call_fail(call, ENOSPC, "the limit for a gate's names is %d KiB in all; shorten them",
                  MAX_MEMBER_NAME_TOTAL_BYTES / 1024);
    else
        add_hold_creation(call);
}

void gate_add_hold(struct call *call)
{
    CALL_STATE(call, struct hold_addition)->creation_id = object_generate_id(call->object);
    if (!call_fail_on_error(call, validate_member_name(call->entry_name)))
        call_refresh_then(call, REFRESH_HOLDS | REFRESH_BATCHABLE, add_hold);
}

static void on_remove_committed(struct call *call)
{
    struct gate *gate = gate_from_call(call);
    struct hold *hold = hold_find(gate, call->entry_name);
    if (hold) {
        hold_free(gate, hold);
        gate->listed_version++;
    }
    update_modification_time(gate);
    call_succeed(call);
}

static void add_hold_deletion(struct call *call, struct hold *hold, int32_t version)
{
    hold->cache_state = HOLD_UNREAD;
    batch_delete(gate_begin_write(call, on_remove_committed), version, "%s/%s", call->object->path,
                 hold->znode);
}

struct hold_removal {
    bool has_sent_delete;
    /* The gate's `children_zxid` when the delete was sent. A hold created later is another one. */
    int64_t children_zxid;
};

static void remove_hold(struct call *call)
{
    struct gate *gate = gate_from_call(call);
    struct hold_removal *removal = CALL_STATE(call, struct hold_removal);
    struct hold *hold = hold_find(gate, call->entry_name);
    if (gate_retry_if_cache_invalid(call) || gate_fail_if_unreadable(call))
        return;
    if (call->is_outcome_unknown && (!hold || hold->stat.created_zxid > removal->children_zxid)) {
        call_succeed(call);
    } else if (call_fail_if_unavailable(call)) {
        return;
    } else if (!hold) {
        call_complete(call, ENOENT);
    } else if (removal->has_sent_delete && hold->stat.child_count) {
        call_fail(call, ENOTEMPTY, "another client has put znodes under the hold; delete those");
    } else {
        *removal = (struct hold_removal){true, gate->stat.children_zxid};
        /* A retry needs the hold's stat. */
        call->refresh_flags = REFRESH_OWNERS;
        add_hold_deletion(call, hold, ANY_VERSION);
    }
}

void gate_remove_hold(struct call *call)
{
    /* A deposed leader's `children_zxid` could be older than the hold that is to be removed. */
    call_refresh_then(call, REFRESH_FENCE | REFRESH_HOLDS, remove_hold);
}

static void undo_hold(struct call *call)
{
    struct hold *hold = hold_find(gate_from_call(call), call->entry_name);
    if (gate_retry_if_cache_invalid(call) || gate_fail_if_unreadable(call))
        return;
    if (hold && hold->record.creation_id == call->handle_id && !hold->stat.version &&
        !hold->stat.child_count)
        add_hold_deletion(call, hold, 0);
    else
        call_succeed(call);
}

void gate_undo_hold(struct call *call)
{
    call_refresh_then(call, REFRESH_OWNERS, undo_hold);
}
