#include "recipes/gate/locks.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "recipes/base/fields.h"
#include "recipes/gate/state.h"
#include "recipes/runtime/mount_registry.h"

struct lock_acquisition {
    /* Of the lock that the call has added to the table. */
    uint64_t lock_id;
};

static struct hold_lock *find_lock_by_name(const struct gate *gate, const char *name)
{
    struct hold_lock *lock;
    HASH_FIND_STR(gate->locks, name, lock);
    return lock;
}

/* A lock that is still being acquired applies to whichever hold has its name. */
static struct hold_lock *find_lock_on_hold(const struct gate *gate, const struct hold *hold)
{
    struct hold_lock *lock = find_lock_by_name(gate, hold->name);
    bool applies = lock && (lock->acquiring_call || lock->created_zxid == hold->stat.created_zxid);
    return applies ? lock : nullptr;
}

static bool is_locked_by_other_mount(const struct gate *gate, const struct hold *hold)
{
    const struct runtime *runtime = gate->object.runtime;
    return hold->record.owner != runtime->session &&
           mount_registry_is_alive(runtime->registry, hold->record.owner);
}

static struct error get_hold_error(const struct hold *hold)
{
    return hold->record.is_unsupported ? unsupported_record_error
                                       : store_result_to_error(hold->read_result);
}

enum hold_state hold_get_state(const struct gate *gate, const struct hold *hold)
{
    const struct hold_lock *lock = find_lock_on_hold(gate, hold);
    if (is_locked_by_other_mount(gate, hold) ||
        (lock && (!lock->acquiring_call || hold->record.owner)))
        return HOLD_LOCKED;
    return hold->record.owner || hold->record.is_abandoned ? HOLD_ABANDONED : HOLD_HELD;
}

/* A call that was still acquiring the lock is retried. */
static void free_lock(struct gate *gate, struct hold_lock *lock)
{
    if (lock->acquiring_call)
        call_retry(lock->acquiring_call);
    HASH_DEL(gate->locks, lock);
    free(lock->name);
    free(lock);
    gate->needs_unlock_write = true;
    object_schedule(&gate->object);
}

void locks_fail_requests(struct gate *gate, struct error error)
{
    assert(error.code);
    struct hold_lock *lock, *next;
    HASH_ITER (hh, gate->locks, lock, next) {
        if (lock->acquiring_call) {
            call_complete_with(lock->acquiring_call, error);
            free_lock(gate, lock);
        }
    }
    calls_fail(&gate->lock_waiters, error);
}

void locks_clear(struct gate *gate, struct error error)
{
    locks_fail_requests(gate, error);
    while (gate->locks)
        free_lock(gate, gate->locks);
    gate->needs_unlock_write = false;
}

/* A process that was frozen can still read replies that were sent before its session expired, so
 * only the lease proves that no other mount has taken the lock since. */
static bool can_grant_lock(const struct gate *gate, const struct hold *hold)
{
    const struct runtime *runtime = gate->object.runtime;
    return hold->record.owner == runtime->session && lease_is_valid(runtime->lease);
}

/* Whether the call repeats flock(2) on a handle that has the lock. */
static bool is_renewal(const struct gate *gate, const struct call *call)
{
    const struct hold_lock *lock = find_lock_by_name(gate, call->entry_name);
    return lock && lock->id == call->owned_lock_id;
}

static bool has_acquiring_call(const struct gate *gate)
{
    for (const struct hold_lock *lock = gate->locks; lock; lock = lock->hh.next)
        if (lock->acquiring_call)
            return true;
    return false;
}

static void on_lease_changed(struct lease_listener *listener)
{
    object_schedule(&CONTAINER_OF(listener, struct gate, lease_listener)->object);
}

void locks_update_lease_subscription(struct gate *gate)
{
    struct lease *lease = gate->object.runtime->lease;
    bool has_request = has_acquiring_call(gate);
    for (const struct call *call = gate->lock_waiters; call; call = call->next)
        has_request |= is_renewal(gate, call);
    gate->lease_listener.on_change = on_lease_changed;
    if (has_request && !lease_is_valid(lease))
        lease_subscribe(lease, &gate->lease_listener);
    else
        lease_unsubscribe(lease, &gate->lease_listener);
}

/* The next pass unsubscribes from the lease if nothing else waits for it. */
static void on_renewal_cancelled(struct call *call)
{
    object_schedule(call->object);
}

static void renew_lock(struct call *call, const struct hold_lock *lock, const struct hold *hold)
{
    if (can_grant_lock(gate_from_call(call), hold)) {
        call->handle_id = lock->id;
        call_succeed(call);
        return;
    }
    call->flags |= call->flags & CALL_NONBLOCKING ? 0 : CALL_NO_TIMEOUT;
    call->on_cancel = on_renewal_cancelled;
    call_enqueue(call, &gate_from_call(call)->lock_waiters);
}

static void on_acquisition_cancelled(struct call *call)
{
    struct hold_lock *lock = find_lock_by_name(gate_from_call(call), call->entry_name);
    if (lock && lock->id == CALL_STATE(call, struct lock_acquisition)->lock_id)
        free_lock(gate_from_call(call), lock);
}

static void begin_acquisition(struct call *call)
{
    struct gate *gate = gate_from_call(call);
    /* A lock of this name can only be one on an earlier hold. */
    struct hold_lock *lock = find_lock_by_name(gate, call->entry_name);
    if (lock)
        free_lock(gate, lock);
    lock = xcalloc(1, sizeof *lock);
    *lock = (struct hold_lock){.name = xstrdup(call->entry_name),
                               .id = runtime_allocate_id(call->object->runtime)};
    HASH_ADD_KEYPTR(hh, gate->locks, lock->name, strlen(lock->name), lock);
    CALL_STATE(call, struct lock_acquisition)->lock_id = lock->id;
    call->on_cancel = on_acquisition_cancelled;
    call_enqueue(call, &lock->acquiring_call);
}

static void try_lock(struct call *call)
{
    struct gate *gate = gate_from_call(call);
    const struct hold *hold = hold_find(gate, call->entry_name);
    if (!hold) {
        call_fail(call, ESTALE, "the hold has been removed; make it again, and lock that");
        return;
    }
    if (call_fail_on_error(call, get_hold_error(hold)))
        return;
    const struct hold_lock *lock = find_lock_on_hold(gate, hold);
    call->flags &= ~CALL_NO_TIMEOUT;
    if (lock && lock->id == call->owned_lock_id)
        renew_lock(call, lock, hold);
    else if (!lock && !is_locked_by_other_mount(gate, hold))
        begin_acquisition(call);
    /* Another mount writes a release only after its close(2) has returned, so EAGAIN waits a
     * moment. */
    else if (lock || !(call->flags & CALL_NONBLOCKING) || !call_retry_if_recent(call))
        call_wait_for_lock(call, &gate->lock_waiters);
}

void gate_lock_hold(struct call *call)
{
    call_refresh_then(call, REFRESH_OWNERS | REFRESH_REQUIRE_EXISTS, try_lock);
}

void gate_unlock_hold(struct call *call)
{
    struct hold_lock *lock = find_lock_by_name(gate_from_call(call), call->entry_name);
    if (lock && lock->id == call->handle_id)
        free_lock(gate_from_call(call), lock);
    call_succeed(call);
}

/* Drops the lock if its hold is gone or taken, and grants it once it is stored. */
static void update_lock(struct gate *gate, struct hold_lock *lock)
{
    const struct hold *hold = hold_find(gate, lock->name);
    bool is_unreadable = hold && get_hold_error(hold).code;
    if (is_unreadable && !lock->acquiring_call)
        return;
    if (!hold || is_unreadable || !find_lock_on_hold(gate, hold) ||
        is_locked_by_other_mount(gate, hold)) {
        free_lock(gate, lock);
    } else if (lock->acquiring_call && can_grant_lock(gate, hold)) {
        lock->created_zxid = hold->stat.created_zxid;
        lock->acquiring_call->handle_id = lock->id;
        call_succeed(lock->acquiring_call);
    }
}

static void retry_unblocked_waiters(struct gate *gate)
{
    struct call *call, *next;
    DL_FOREACH_SAFE (gate->lock_waiters, call, next) {
        const struct hold *hold = hold_find(gate, call->entry_name);
        if (!hold || (!find_lock_on_hold(gate, hold) && !is_locked_by_other_mount(gate, hold)) ||
            (is_renewal(gate, call) && can_grant_lock(gate, hold)))
            call_retry(call);
    }
}

static void add_owner_update(const struct gate *gate, struct batch *batch, struct hold *hold,
                             bool is_locked)
{
    const struct runtime *runtime = gate->object.runtime;
    struct hold_record record = hold->record;
    record.host = runtime->host;
    record.owner = is_locked ? runtime->session : 0;
    record.is_abandoned = !is_locked;
    AUTO_BUFFER struct byte_buffer data = {};
    hold_record_format(&record, &data);
    batch_set(batch, hold->stat.version, &data, "%s/%s", gate->object.path, hold->znode);
    hold->cache_state = HOLD_UNREAD;
}

static void on_owner_update_reply(struct object *object, struct batch *batch)
{
    struct gate *gate = gate_from_object(object);
    struct error error =
        batch->failed_op ? store_result_to_error(batch->failed_op->result) : NO_ERROR;
    if (error.code)
        locks_fail_requests(gate, error);
    gate->is_cache_valid = false;
}

static void send_owner_updates(struct gate *gate)
{
    /* A hold's version restarts if the hold is created again, so the gate's version is checked too.
     */
    struct batch *batch = batch_new();
    gate_add_record_update(gate, batch, gate->record.last_open_zxid);
    bool has_update = false, has_unreadable_hold = false;
    for (struct hold *hold = gate->holds; hold && !batch_is_full(batch); hold = hold->hh.next) {
        bool is_locked = find_lock_on_hold(gate, hold);
        has_unreadable_hold |= hold->read_result != STORE_OK;
        if (!get_hold_error(hold).code &&
            is_locked != (hold->record.owner == gate->object.runtime->session)) {
            add_owner_update(gate, batch, hold, is_locked);
            has_update = true;
        }
    }
    gate->needs_unlock_write = has_update || (gate->needs_unlock_write && has_unreadable_hold);
    if (has_update)
        object_send_batch(&gate->object, batch, on_owner_update_reply);
    else
        batch_free(batch);
}

void locks_send_pending(struct gate *gate)
{
    struct hold_lock *lock, *next;
    HASH_ITER (hh, gate->locks, lock, next)
        update_lock(gate, lock);
    retry_unblocked_waiters(gate);
    /* After a refused write, only a new request for a lock is tried before the backoff ends. */
    if (!object_is_backing_off(&gate->object) || has_acquiring_call(gate))
        send_owner_updates(gate);
}
