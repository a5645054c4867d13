/* A call: one operation that a user requested of a barrier, gate or job. Every operation of every
 * recipe is a `call_fn`, so a file is a table entry that names a few of them.
 *
 * The caller zeroes the struct, sets the input fields and calls call_begin(). `on_complete` then
 * runs exactly once, possibly before call_begin() returns, unless call_cancel() comes first. The
 * caller owns the memory, and may free it, after call_clear(), once either has happened. */
#pragma once

#include <assert.h>

#include "recipes/runtime/object.h"

/* How long call_retry_if_recent() retries: MAX_STALENESS_MS, and time for the change to commit. */
constexpr int64_t RETRY_WINDOW_MS = MAX_STALENESS_MS + 20;
/* Enough for a few round trips on a slow link. */
constexpr int64_t LOOKUP_TIMEOUT_MS = 1000;
constexpr size_t CALL_STATE_BYTES = 48;

enum call_flags : unsigned {
    /* Outlasts an outage. Other calls fail once the outage is a session timeout old. */
    CALL_NO_TIMEOUT = 1,
    /* Later calls on the object begin only when this one has completed. */
    CALL_ORDERED = 2,
    /* Does not wait behind CALL_ORDERED: leaving and unlocking never wait for ZooKeeper. */
    CALL_UNORDERED = 4,
    /* A lock that is held gives EAGAIN. */
    CALL_NONBLOCKING = 8,
    /* Each refresh has REFRESH_FENCE, since users are promised that the result is never stale. */
    CALL_LINEARIZABLE = 16,
    /* The open had O_EXCL: creating an entry that exists gives EEXIST. */
    CALL_EXCLUSIVE = 32,
    /* A finish or a mark is validated and completed, and nothing is written. */
    CALL_DRY_RUN = 64,
    /* A join that may be undone: its mount starts no round until barrier_confirm_join(). */
    CALL_PROVISIONAL = 128,
    /* Set by the runtime on a call of the recipe's `remove`. */
    CALL_REMOVES_OBJECT = 256,
};

struct call {
    /* Input. */
    struct object *object;
    /* The name that a user chose for the file (a member, a hold, an item), or nullptr. */
    const char *entry_name;
    /* The name that a user chose for a directory inside the object (an instance), or nullptr. */
    const char *instance_name;
    /* A value as it was written, or a list as normalized lines. */
    struct byte_buffer input;
    /* Of enum call_flags. */
    unsigned flags;
    /* For a lock: the `handle_id` that the same file handle has locked already, or 0. */
    uint64_t owned_lock_id;
    /* It runs inside a recipe, whose state may be half updated. So it must only record the result,
     * and begin or cancel no call. */
    call_fn *on_complete;
    /* Optional. A wait is bound to its round or run, and must go on waiting. */
    call_fn *on_bound;

    /* Input and output: the membership, lock or grant that the file handle refers to. */
    uint64_t handle_id;

    /* Output. `error_code` is 0 or a positive errno. `error_message` is "cause; remedy", or nullptr
     * for a result that is not worth a line in `errors`. */
    int error_code;
    char *error_message;
    /* The file's content; for a listing, one name a line. nullptr is empty. */
    struct shared_buffer *output;
    /* When the file last changed, by the ensemble's clock, or 0 if the operation does not tell. */
    int64_t modified_ms;
    /* The round or run that a wait is bound to, or the run that a write has started. */
    uint64_t round_or_run;

    /* For the recipe. */
    /* Optional. Runs when the call is cancelled or aborted, after it has left its queue. */
    call_fn *on_cancel;
    /* What runs after the next refresh, and what that refresh must provide. */
    call_fn *continuation;
    unsigned refresh_flags;
    /* What runs when the multi from call_begin_write() has committed. */
    call_fn *on_commit;
    /* The reply to a write of this call was lost, so look for its effect before writing again. */
    bool is_outcome_unknown;
    int64_t started_ms;
    /* See CALL_STATE(). */
    const char *state_type;
    alignas(max_align_t) unsigned char state[CALL_STATE_BYTES];

    /* For the runtime. */
    int64_t refresh_requested_ms;
    /* Runs at `timeout_at_ms` if the call is still open. */
    call_fn *on_timeout;
    int64_t timeout_at_ms;
    struct call_batch *batch_in_flight;
    /* Of delete_object_tree(), which can run in the middle of any recipe's `remove`. */
    struct object_deletion *object_deletion;
    /* A call is in at most one queue, and in its object's `open_calls`. */
    struct call **queue;
    struct call *prev, *next;
    struct call *prev_open, *next_open;
};

/* For callers. `call->object` must stay referenced until the call has completed. */
void call_begin(struct call *call, call_fn *operation);
void call_cancel(struct call *call);
/* Frees the input and the output. */
void call_clear(struct call *call);

/* The rest is for recipes. */

/* The state that an operation keeps between its stages: a pointer to a `type`, zeroed at first use.
 * All uses in one call must name the same type, which is asserted. */
#define CALL_STATE(call, type)                                                                     \
    ((type *)call_get_state((call), #type, sizeof(struct {                                         \
                                static_assert(sizeof(type) <= CALL_STATE_BYTES);                   \
                                type state;                                                        \
                            })))
void *call_get_state(const struct call *call, const char *type_name, size_t size);

/* Completing. Each of these removes the call from its queue, and the caller may free it. */

/* With 0, or with an errno that needs no line in `errors`, such as a lookup's ENOENT. */
void call_complete(struct call *call, int error_code);
void call_succeed(struct call *call);
/* Takes the bytes of `output`, which is left empty. */
void call_return_output(struct call *call, struct byte_buffer *output);
void call_return_shared_output(struct call *call, struct shared_buffer *output);
void call_fail(struct call *call, int error_code, const char *pattern, ...) PRINTF_LIKE(3, 4);
/* Succeeds for NO_ERROR, and fails otherwise. */
void call_complete_with(struct call *call, struct error error);
/* Fails the call and returns true if `error` is one. The caller must then return. */
[[nodiscard]] bool call_fail_on_error(struct call *call, struct error error);
/* The same if the object is missing or has an error. Prefer REFRESH_REQUIRE_EXISTS. */
[[nodiscard]] bool call_fail_if_unavailable(struct call *call);
/* Fails a call in mid-operation: its `on_cancel` runs first. */
void call_abort(struct call *call, struct error error);
void calls_succeed(struct call **queue);
void calls_fail(struct call **queue, struct error error);

/* What calls fail with once the runtime is stopping, and an operation that does only that. */
extern const struct error shutdown_error;
call_fn call_fail_at_shutdown;

/* Queueing. */

/* Moves the call to the end of `queue`, a list that the recipe owns. */
void call_enqueue(struct call *call, struct call **queue);
void call_dequeue(struct call *call);
/* Enqueues a wait, and tells the caller that it is bound. */
void call_wait(struct call *call, struct call **queue);
/* For a lock that another holds: gives EAGAIN if the call has CALL_NONBLOCKING, and otherwise
 * enqueues it with no timeout. */
void call_wait_for_lock(struct call *call, struct call **queue);

/* Reading and writing. */

/* Runs `continuation` once the cache reflects every write that had returned, on any mount, before
 * this call. `flags` is of enum refresh_flags. The continuation completes the call, enqueues it,
 * or calls one of the functions below. */
void call_refresh_then(struct call *call, unsigned flags, call_fn *continuation);
/* Repeats the latest call_refresh_then(). */
void call_retry(struct call *call);
/* For a continuation, before an EEXIST or EBUSY that another mount's write in flight may explain.
 * Schedules call_retry() and returns true if the latest refresh was requested within
 * RETRY_WINDOW_MS of the call's start. Otherwise the caller must complete the call. */
[[nodiscard]] bool call_retry_if_recent(struct call *call);
/* For a continuation: returns a multi to add the call's writes to. If it commits, `on_commit` runs,
 * with the batch in `object->writes`. After a conflict or a lost reply, the call is retried. */
struct batch *call_begin_write(struct call *call, call_fn *on_commit);
/* Sends a batch for this call alone, outside the scheduler; none may be in flight. `on_reply`
 * receives it, also if the connection was lost, unless the call has ended by then. */
void call_send_batch(struct call *call, struct batch *batch,
                     void (*on_reply)(struct call *call, struct batch *batch));
/* For a lookup, during which the kernel locks the whole directory. Arranges for `on_timeout` to run
 * if the call is still open after LOOKUP_TIMEOUT_MS. In an outage it runs at once, and the result
 * is true: the caller must then return. */
[[nodiscard]] bool call_set_lookup_timeout(struct call *call, call_fn *on_timeout);

/* For scheduler.c. */

/* Runs the operation of a call that was in `blocked_calls`. */
void call_unblock(struct call *call);
/* The callback of an object's `deadline_timer`. */
void expire_calls(struct timer *timer);
