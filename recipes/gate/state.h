/* A gate as one mount knows it: the cache of its znodes, its local locks and its waiting calls. */
#pragma once

#include "recipes/gate/record.h"
#include "recipes/runtime/call.h"
#include "recipes/runtime/lease.h"

/* The names of the holds. */
constexpr unsigned REFRESH_HOLDS = REFRESH_FIRST_RECIPE_FLAG;
/* Those, each hold's record, and which of the sessions in them are alive. */
constexpr unsigned REFRESH_OWNERS = REFRESH_HOLDS | REFRESH_FIRST_RECIPE_FLAG << 1;

enum hold_cache_state : uint8_t {
    HOLD_UNREAD,
    /* A read is in flight. If its watch fires before the batch completes, the hold is unread again.
     */
    HOLD_READING,
    /* `record` and `stat` are current and watched. */
    HOLD_READ,
};

struct hold {
    char *name, *znode;
    enum hold_cache_state cache_state;
    /* Unless STORE_OK, the latest read was refused, and `record` and `stat` are invalid. */
    enum store_result read_result;
    struct hold_record record;
    struct store_stat stat;
    /* Only set while a listing is being applied. */
    bool is_in_listing;
    UT_hash_handle hh;
};

/* A lock that a process on this mount holds, or is acquiring. */
struct hold_lock {
    /* Of the hold. */
    char *name;
    uint64_t id;
    /* Of the hold that was locked, to tell it from a later one of the same name. */
    int64_t created_zxid;
    /* A queue of at most one call, which waits for the lock to be written; nullptr once it is held.
     */
    struct call *acquiring_call;
    UT_hash_handle hh;
};

struct gate {
    struct object object;

    /* The gate's own znode, and the session in which it was last read. */
    struct store_stat stat;
    struct gate_record record;
    uint64_t session;
    /* This mount has written nothing since `stat` was read. */
    bool is_cache_valid;

    /* A hash table by name, and the total length of those names. */
    struct hold *holds;
    size_t name_bytes;
    /* If `is_listed`, `holds` is exact for as long as the gate's `children_version` is this. */
    uint32_t listed_version;
    bool is_listed, is_watched;
    /* The mount registry was listed since the latest refresh began. */
    bool is_registry_current;
    /* The ops of the read batch in flight. Each is nullptr if the batch does not have it. */
    struct gate_reads {
        const struct op *listing, *record, *registry_listing;
    } reads;

    /* The holds that the multi being built creates, and the total length of their names. */
    size_t new_hold_count, new_name_bytes;
    /* The earliest time for this mount's next write that only updates the modification time. */
    int64_t next_modification_write_ms;

    /* A hash table by name. */
    struct hold_lock *locks;
    /* Some hold may still name this mount's session for a lock that was released. */
    bool needs_unlock_write;
    /* Calls of `ready`, in the order of their arrival; and calls that wait for a lock. */
    struct call *waiters, *lock_waiters;
    /* Subscribed while a lock waits for a valid lease. */
    struct lease_listener lease_listener;
};

static inline struct gate *gate_from_object(const struct object *object)
{
    return CONTAINER_OF(object, struct gate, object);
}

static inline struct gate *gate_from_call(const struct call *call)
{
    return gate_from_object(call->object);
}

bool gate_is_active(const struct gate *gate);
/* The latest read was refused, or the record is unsupported, so the holds are unknown. A corrupt
 * gate is readable, and has none. */
bool gate_is_unreadable(const struct gate *gate);
/* Fails the call and returns true if the gate is unreadable. */
[[nodiscard]] bool gate_fail_if_unreadable(struct call *call);

struct hold *hold_find(const struct gate *gate, const char *name);
/* The file name for a hold's znode name, for the caller to free. */
char *hold_name_from_znode(const char *znode);
struct hold *hold_get_or_create(struct gate *gate, const char *znode);
void hold_free(struct gate *gate, struct hold *hold);
/* Empties the cache of holds; no znode changes. */
void gate_clear_holds(struct gate *gate);

/* For a continuation that may write. If an earlier multi of this mount has invalidated the cache
 * since the call's refresh, retries the call and returns true. */
[[nodiscard]] bool gate_retry_if_cache_invalid(struct call *call);
/* call_begin_write(), which also invalidates the cache. */
struct batch *gate_begin_write(struct call *call, call_fn *on_commit);
/* Adds a write of the gate's record, with this `last_open_zxid`, at the cached version. */
void gate_add_record_update(const struct gate *gate, struct batch *batch, int64_t last_open_zxid);
