/* Applies a completed batch to the cache. Whoever adds an op to a batch names, with ON_REPLY(), the
 * handler for its result, so no handler depends on what else the batch contains. */
#pragma once

#include "recipes/job/state/state.h"

typedef void reply_fn(struct job *job, struct op *op);

/* What an op's `tag` points to. */
struct reply_handler {
    reply_fn *apply;
};

#define ON_REPLY(op, function)                                                                     \
    do {                                                                                           \
        static struct reply_handler handler = {function};                                          \
        (op)->tag = &handler;                                                                      \
    } while (0)

/* Runs the handler of each op, in order, unless the op was rolled back or is for an earlier job of
 * this name. Then decides whether a missing or invalid znode means that the job is corrupt. */
void apply_batch(struct job *job, struct batch *batch);
/* An `on_commit` for a call that has nothing more to do: applies its multi, and succeeds. */
call_fn apply_writes_and_succeed;

/* For handlers. Returns whether `op` succeeded. If not, either the job gets an error, or `state`,
 * which may be nullptr, is invalidated so that its znode is read again. */
bool handle_op_result(struct job *job, const struct op *op, struct cache_entry *state);
/* For a znode that is missing or invalid: invalidates `state` and sets `is_possibly_corrupt`. */
void record_possible_corruption(struct job *job, struct cache_entry *state);
/* The handler for a write that can fail only if the job is corrupt or has been replaced. */
reply_fn require_success;
