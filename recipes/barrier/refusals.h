/* What a barrier does when ZooKeeper refuses a request because of a quota or an ACL.
 *
 * The server checks each op of a multi against the usage before the multi. So at a count quota it
 * refuses every creation, even after a deletion, and past a byte quota every change of a znode's
 * length, even a reduction. `write_restrictions` then makes transaction.h avoid those ops, so that
 * a round can still close or fail. */
#pragma once

#include "recipes/barrier/state.h"

/* The recipe's `adapt_to_refusal`: adds the restriction that avoids `failed_op`, and returns false
 * if there is none or it was set already. */
[[nodiscard]] bool refusals_restrict_writes(struct object *object, const struct op *failed_op);
/* The recipe's `on_retry`. */
void refusals_lift_restrictions(struct object *object);
/* For a batch whose multi was refused. The tag of each of its writes is a local member or nullptr.
 */
void refusals_handle_write(struct barrier *barrier, const struct batch *batch);
/* For a read or a repair that was refused. Fails the calls that need the cache, and keeps the local
 * members, whose znodes remain. The object must be backing off. */
void refusals_fail_cache(struct barrier *barrier, struct error error);
