/* Deletes trees of znodes of any shape, many znodes in each multi. */
#pragma once

#include "recipes/runtime/call.h"

/* Zero-initialized, it has nothing to delete. */
struct tree_deletion {
    /* In the order of deletion: each znode follows its known children. */
    struct deletion_entry *entries;
    size_t deleted_count;
};

/* Adds the tree at `parent`/`name`. */
void tree_deletion_add(struct tree_deletion *deletion, const char *parent, const char *name);
/* Returns the next requests to send. `deletion->entries` must not be nullptr. */
[[nodiscard]] struct batch *tree_deletion_build_batch(const struct tree_deletion *deletion);
/* Applies the reply to that batch, and returns an error if ZooKeeper refused a request.
 * After a refusal, a lost batch or another client's deletion, it drops all entries. So a caller
 * that finds no entries lists its trees again to learn whether they are gone. */
struct error tree_deletion_apply_results(struct tree_deletion *deletion, const struct batch *batch);
void tree_deletion_clear(struct tree_deletion *deletion);

/* For a continuation of `remove`: deletes the object's znode and all below it, then completes the
 * call. After a lost connection the call is retried. It replaces the call's `on_cancel`. */
void delete_object_tree(struct call *call);
