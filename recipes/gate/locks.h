/* Locks on holds. A hold's record names the session that has locked it. Acquiring and releasing
 * change only this mount's table of locks; each scheduler pass then rewrites the holds that
 * disagree with that table. A hold whose lock was released, or whose session is dead, is abandoned.
 */
#pragma once

#include "recipes/runtime/call.h"

struct gate;
struct hold;

/* Locks the hold `entry_name`, and sets `handle_id` to the lock's id. While another process has the
 * lock, it waits, or gives EAGAIN with CALL_NONBLOCKING. ESTALE if the hold does not exist. */
call_fn gate_lock_hold;
/* Releases the lock `handle_id`, without waiting for ZooKeeper. Begin it with CALL_UNORDERED. */
call_fn gate_unlock_hold;

enum hold_state : uint8_t {
    HOLD_HELD,
    HOLD_LOCKED,
    HOLD_ABANDONED,
};

/* These two require a cache that satisfies REFRESH_OWNERS. */
enum hold_state hold_get_state(const struct gate *gate, const struct hold *hold);
/* Grants the locks that are stored, and sends at most one batch for those that are not. */
void locks_send_pending(struct gate *gate);

/* For the end of a pass: subscribes to the lease only while a lock waits for it to be valid. */
void locks_update_lease_subscription(struct gate *gate);
/* Fails the calls that wait for a lock. Granted locks stay. */
void locks_fail_requests(struct gate *gate, struct error error);
/* The same, and drops the granted locks without a write. */
void locks_clear(struct gate *gate, struct error error);
