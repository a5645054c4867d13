/* flock on a member's file. The lock is local to the mount, and its release, by
 * barrier_unlock_member(), makes the member leave. */
#pragma once

#include "recipes/runtime/call.h"

struct barrier;

/* Locks the current membership of a local member, and sets `handle_id` to it. Waits while the lease
 * is invalid or the member is rejoining, even with CALL_NONBLOCKING. */
call_fn barrier_lock_member;

/* For the start of a scheduler pass: grants, fails or defers again each of `deferred_locks`. */
void barrier_retry_deferred_locks(struct barrier *barrier);
