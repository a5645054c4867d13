#include "recipes/gate/cache.h"

#include <errno.h>

#include "recipes/gate/locks.h"
#include "recipes/gate/wait.h"
#include "recipes/runtime/mount_registry.h"
#include "recipes/runtime/scheduler.h"

constexpr size_t MAX_HOLD_READS_PER_BATCH = 512;

static void continue_refresh(struct gate *gate)
{
    struct object *object = &gate->object;
    if (object->is_refreshing && !gate_send_missing_reads(gate, object->refresh_flags))
        object_complete_refresh(object);
}

static void apply_listing(struct gate *gate, const struct op *listing)
{
    for (int32_t i = 0; i < listing->stat.child_count; i++)
        hold_get_or_create(gate, listing->children[i])->is_in_listing = true;
    struct hold *hold, *next;
    HASH_ITER (hh, gate->holds, hold, next) {
        if (hold->is_in_listing)
            hold->is_in_listing = false;
        else
            hold_free(gate, hold);
    }
    gate->listed_version = (uint32_t)listing->stat.children_version;
    gate->is_listed = true;
}

/* The zxid alone can repeat after the ensemble's data was wiped. */
static bool is_same_gate(const struct store_stat *left, const struct store_stat *right)
{
    return left->created_zxid == right->created_zxid && left->created_ms == right->created_ms;
}

/* The cached gate is gone or, if `object.error` is set, corrupt. */
static void handle_gate_deleted(struct gate *gate)
{
    static const struct error removed_error = {EIDRM,
                                               "the gate was removed; make it again with mkdir"};
    struct error error = gate->object.error;
    /* ZooKeeper deletes a gate only once it is empty, so its waiters may pass. But if the session
     * has changed, the whole tree may have been wiped instead. */
    if (!error.code && gate->session == gate->object.runtime->session)
        gate_release_all_waiters(gate);
    if (!error.code)
        error = removed_error;
    calls_fail(&gate->waiters, error);
    locks_clear(gate, error);
    gate_clear_holds(gate);
    gate->stat = (struct store_stat){};
}

/* Parses the record into the cache, and returns the error of either read. */
static struct error apply_record(struct gate *gate, struct gate_reads reads)
{
    if (reads.record->result != STORE_OK)
        return store_result_to_error(reads.record->result);
    struct error error = gate_record_parse(&gate->record, &reads.record->data);
    if (error.code == EBADMSG)
        error.message = "its znode is not that of a gate; remove it with rmdir and make it again";
    return error.code || !reads.listing ? error : store_result_to_error(reads.listing->result);
}

static void apply_existing_gate(struct gate *gate, struct gate_reads reads)
{
    const struct store_stat *stat = &reads.record->stat;
    if (gate->stat.created_zxid && !is_same_gate(&gate->stat, stat))
        handle_gate_deleted(gate);
    gate->stat = *stat;
    /* A tree that was copied from another ensemble has that one's zxids. */
    if (gate->record.last_open_zxid >= stat->modified_zxid)
        gate->record.last_open_zxid = 0;
    gate->session = gate->object.runtime->session;
    if (reads.listing && reads.listing->result == STORE_OK &&
        is_same_gate(&reads.listing->stat, stat)) {
        apply_listing(gate, reads.listing);
    } else {
        gate->is_listed &= gate->listed_version == (uint32_t)stat->children_version;
        /* A listing that failed, or was of an earlier gate, has left no watch on this one. */
        gate->is_watched &= !reads.listing;
    }
    gate_release_waiters(gate);
}

static void on_gate_reply(struct object *object, struct batch *)
{
    struct gate *gate = gate_from_object(object);
    object->exists = gate->reads.record->result != STORE_NO_NODE;
    object->error = apply_record(gate, gate->reads);
    if (gate_is_unreadable(gate)) {
        /* The holds still name this mount's session, so granted locks outlast a refused read. */
        calls_fail(&gate->waiters, object->error);
        locks_fail_requests(gate, object->error);
        gate_clear_holds(gate);
    } else if (!object->exists || object->error.code) {
        handle_gate_deleted(gate);
    } else {
        apply_existing_gate(gate, gate->reads);
    }
    gate->is_cache_valid = true;
    continue_refresh(gate);
}

/* The record is read last, so its stat reveals a listing that is already out of date. */
static void send_gate_read(struct gate *gate, struct batch *batch, bool includes_listing)
{
    gate->reads = (struct gate_reads){};
    if (includes_listing) {
        bool needs_watch = gate_is_active(gate);
        gate->reads.listing =
            batch_list(batch, needs_watch ? OP_WATCH : 0, "%s", gate->object.path);
        gate->is_watched |= needs_watch;
    }
    gate->reads.record = batch_get(batch, 0, "%s", gate->object.path);
    object_send_batch(&gate->object, batch, on_gate_reply);
}

void gate_refresh(struct object *object, struct batch *batch, unsigned refresh_flags)
{
    struct gate *gate = gate_from_object(object);
    gate->is_registry_current = false;
    send_gate_read(gate, batch, refresh_flags & REFRESH_HOLDS && !gate->is_listed);
}

static void apply_hold_read(struct gate *gate, struct hold *hold, const struct op *read)
{
    if (read->result == STORE_NO_NODE) {
        hold_free(gate, hold);
        /* Forces a listing at the next read, since other holds may have changed too. */
        gate->listed_version--;
        return;
    }
    hold->read_result = read->result;
    hold_record_parse(&hold->record, &read->data);
    hold->stat = read->stat;
    if (hold->cache_state == HOLD_READING)
        hold->cache_state = HOLD_READ;
}

static void on_owners_reply(struct object *object, struct batch *batch)
{
    struct gate *gate = gate_from_object(object);
    for (const struct op *op = batch->ops; op; op = op->next)
        if (op->tag)
            apply_hold_read(gate, op->tag, op);
    mount_registry_apply_listing(object->runtime->registry, gate->reads.registry_listing);
    gate->is_registry_current = true;
    continue_refresh(gate);
}

static bool needs_read(const struct gate *gate, const struct hold *hold)
{
    return hold->cache_state != HOLD_READ ||
           (hold->read_result != STORE_OK && !object_is_backing_off(&gate->object));
}

/* Returns false, and sends nothing, if every hold and the registry are current. */
static bool send_owner_reads(struct gate *gate)
{
    struct batch *batch = batch_new();
    size_t read_count = 0;
    bool has_owner = false;
    for (struct hold *hold = gate->holds; hold && read_count < MAX_HOLD_READS_PER_BATCH;
         hold = hold->hh.next) {
        has_owner |= hold->record.owner != 0;
        if (!needs_read(gate, hold))
            continue;
        hold->cache_state = HOLD_READING;
        batch_get(batch, OP_WATCH, "%s/%s", gate->object.path, hold->znode)->tag = hold;
        read_count++;
    }
    if (!read_count && (!has_owner || gate->is_registry_current ||
                        mount_registry_is_current(gate->object.runtime->registry))) {
        batch_free(batch);
        return false;
    }
    gate->reads = (struct gate_reads){.registry_listing = mount_registry_add_listing(batch)};
    object_send_batch(&gate->object, batch, on_owners_reply);
    return true;
}

bool gate_send_missing_reads(struct gate *gate, unsigned refresh_flags)
{
    const struct object *object = &gate->object;
    if (gate->is_cache_valid && (!object->exists || object->error.code))
        return false;
    /* The watch is renewed only between refreshes: on a busy gate, a refresh would never end. */
    bool needs_watch = !object->is_refreshing && !gate->is_watched;
    if (!gate->is_cache_valid || needs_watch ||
        (refresh_flags & REFRESH_HOLDS && !gate->is_listed)) {
        send_gate_read(gate, batch_new(), needs_watch || !gate->is_listed);
        return true;
    }
    return (refresh_flags & REFRESH_OWNERS) == REFRESH_OWNERS && send_owner_reads(gate);
}
