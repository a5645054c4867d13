/* An object: this mount's state for one barrier, gate or job name, whether or not that exists in
 * ZooKeeper, and across its removal and re-creation. A recipe's struct begins with one, named
 * `object`. scheduler.h opens objects and runs their recipes.
 *
 * An object has at most one batch in flight. A scheduler pass runs when one was requested, no batch
 * is in flight and the runtime is connected. So a pass sees all the work that has accumulated, and
 * decides from state alone what to send next. */
#pragma once

#include <uthash.h>

#include "recipes/runtime/runtime.h"

struct call;

/* An operation of a recipe, or one stage of it. See call.h. */
typedef void call_fn(struct call *call);

/* How late another mount may see the few things that are not promised to be linearizable. */
constexpr int64_t MAX_STALENESS_MS = 100;

/* What a call requires of a refresh of the object's cache. */
enum refresh_flags : unsigned {
    /* Read after a write through the quorum, not merely after a sync. Required for a result that
     * releases a waiter, or that reports a write as done because nothing needs writing. */
    REFRESH_FENCE = 1,
    /* Calls with this flag and the same continuation may share one multi. */
    REFRESH_BATCHABLE = 2,
    /* The call fails, and its continuation does not run, if the object is missing or has an error.
     */
    REFRESH_REQUIRE_EXISTS = 4,
    /* A recipe defines its own flags, for parts of its cache, from this bit up. */
    REFRESH_FIRST_RECIPE_FLAG = 8,
};

/* A type of object. Every hook may be nullptr except `refresh`. */
struct recipe {
    /* The directory, in the mount and under the root znode; and the singular, for messages. */
    const char *directory_name, *type_name;
    /* Of the recipe's struct, which starts zeroed. */
    size_t object_size;
    /* Optional. A path, relative to the object's data znode, that is written with every change
     * that does not write the object's own znode. See modification_time.h. */
    const char *modification_znode;

    /* Lookup, mkdir and rmdir of the object's directory. */
    call_fn *find, *create, *remove;
    /* For object_find(): whether a znode with this data is certainly a live object. */
    bool (*is_live)(const struct byte_buffer *data);
    /* For object_find(): completes the lookup after a refresh, in place of a test of `exists`. */
    call_fn *complete_lookup;

    /* Runs once, when the runtime is created. */
    void (*start)(struct runtime *runtime);
    /* The recipe's part of a scheduler pass. Calls object_send_batch() at most once. */
    void (*send_pending)(struct object *object);
    /* Adds reads to `batch`, which begins with a sync or a fence, and passes it to
     * object_send_batch(). When the cache satisfies `flags`, after that batch or a later one, the
     * recipe calls object_complete_refresh(). `send_pending` runs as usual meanwhile. A
     * disconnection cancels the refresh. */
    void (*refresh)(struct object *object, struct batch *batch, unsigned flags);
    /* A watch fired. `relative_path` is below the object's znode, or "" for that znode. */
    void (*on_watch_event)(struct object *object, const char *relative_path, bool is_child_event);
    /* The connection and every watch are gone. The next connection may have another session. */
    void (*on_disconnected)(struct object *object);
    /* The backoff after a refused batch has elapsed. */
    void (*on_retry)(struct object *object);
    /* A quota refused `failed_op`, in a multi from call_begin_write(). Returns true if the recipe
     * has another form of the write; its calls are then retried and do not fail. */
    bool (*adapt_to_refusal)(struct object *object, const struct op *failed_op);
    /* Some mount's session has ended. An object that is not active is notified late. */
    void (*on_mount_expired)(struct object *object);
    /* The mount is stopping: release all that it holds in this object. */
    void (*shutdown)(struct object *object);
    /* The object has members, waiters, locks or unsent work, and must not be freed. */
    bool (*is_active)(const struct object *object);
    /* While true, closing the session could let a second worker start. */
    bool (*requires_session)(const struct object *object);
    /* Frees what the recipe's struct points to. */
    void (*destroy)(struct object *object);
};

struct object {
    struct runtime *runtime;
    const struct recipe *recipe;
    char *name;
    /* Of its znode. */
    char *path;

    /* As last read; the recipe maintains both. A corrupt, unsupported or forbidden znode exists
     * and has an error, which still completes a refresh. */
    bool exists;
    struct error error;

    /* The rest is maintained by the runtime, and read-only for recipes. */
    size_t reference_count;
    struct timer scheduler_timer, deadline_timer;
    UT_hash_handle hh;

    bool has_batch_in_flight;
    /* A batch has been sent, so `exists` is the recipe's to maintain. */
    bool has_cache;
    void (*on_batch_reply)(struct object *object, struct batch *batch);
    /* Whether a refresh is under way, and the union of its calls' flags. */
    bool is_refreshing;
    unsigned refresh_flags;
    /* Refreshes and `send_pending` alternate, so that neither starves. */
    bool has_refresh_priority;

    /* Every open call; and the one with CALL_ORDERED, behind which `blocked_calls` wait. */
    struct call *open_calls, *ordered_call, *blocked_calls;
    /* A call that refreshes and writes passes through these queues, in this order. */
    struct call *refresh_queue, *refreshing_calls, *runnable_calls, *committing_calls;
    /* The multi of `committing_calls`: while it is built, and while their `on_commit` runs. */
    struct batch *writes;

    /* The znode at which consecutive writes have failed, and how many. */
    char *failing_path;
    unsigned write_failure_count;
    /* Runs from a batch that an ACL or a quota refused until the next attempt is due. */
    struct timer retry_timer;
    int64_t retry_delay_ms;

    /* The cache of object_read_modification_time(). */
    int64_t modified_ms, modified_valid_until_ms;
};

struct object *object_ref(struct object *object);
/* The object is freed in a later scheduler pass, never inside this call. */
void object_unref(struct object *object);
bool object_is_active(const struct object *object);
int64_t object_get_time_ms(const struct object *object);

/* Requests a scheduler pass: before the next sleep, or at `deadline_ms`. Only the earliest request
 * is kept, so each pass must repeat a later one that it still needs. The runtime requests a pass
 * itself after every reply, watch event, connection, retry timer and expired mount. */
void object_schedule(struct object *object);
void object_schedule_at(struct object *object, int64_t deadline_ms);

/* Sends the object's one batch; none may be in flight. `on_reply` is skipped if the connection is
 * lost, since `on_disconnected` follows. */
void object_send_batch(struct object *object, struct batch *batch,
                       void (*on_reply)(struct object *object, struct batch *batch));
/* True from the reply to a batch that an ACL or a quota refused until `on_retry` runs. The recipe
 * must not repeat the refused request meanwhile. */
bool object_is_backing_off(const struct object *object);

/* A barrier and a job keep their znodes under a data znode whose name is a random id, so that no
 * request for a removed object can affect a new one of the same name. The id is never 0. */
uint64_t object_generate_id(const struct object *object);
/* The caller frees the result. */
char *object_get_data_path(const struct object *object, uint64_t id);
/* Adds the creation of the data znode `id` and of its empty children; `names` ends with nullptr. */
void object_add_data_znodes(const struct object *object, struct batch *batch, uint64_t id,
                            const char *const *names);
