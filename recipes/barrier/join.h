/* Joining. A join is validated against the cached record and queued at its member; commit.h sends
 * it, in a multi that fails if that record was out of date. */
#pragma once

#include "recipes/runtime/call.h"

struct barrier;
struct member;

/* Succeeds once the member is admitted. A join that fails or is cancelled is withdrawn. Sets
 * `handle_id` to the membership if this call alone created it.
 * - If `instance_name` is set, it is a size in decimal, and the member joins only a round of that
 *   size. Another size is replaced, unless there are members (EBUSY) or an `expect` list (EINVAL).
 * - With CALL_EXCLUSIVE, a member that another call on this mount created gives EEXIST.
 * - With CALL_PROVISIONAL, this mount starts no round until the membership is confirmed, locked or
 *   ended. */
call_fn barrier_join;
/* Takes the `handle_id` of a provisional join, and does nothing if that membership has ended. Begin
 * it with CALL_UNORDERED. See also barrier_undo_join(). */
call_fn barrier_confirm_join;

/* Fails or restarts the joins that the current record rules out. `member` is joining or rejoining,
 * and has no ticket. */
void barrier_validate_joins(struct barrier *barrier, struct member *member);
/* For a barrier that was found removed. Restarts each join of `member` unless a resync sent after
 * it found the barrier: the removal may precede the join, and the barrier may exist again. */
void barrier_retry_unverified_joins(const struct barrier *barrier, struct member *member);
