/* A gate's `ready`. A waiter passes once the gate has been empty at any time since it began. */
#pragma once

#include "recipes/runtime/call.h"

struct gate;

/* Returns the line `open`. Gives EOWNERDEAD while a hold is abandoned. Begin it with
 * CALL_NO_TIMEOUT. */
call_fn gate_wait_ready;

/* Releases the waiters for whom the cached `stat` and `last_open_zxid` prove an opening. */
void gate_release_waiters(struct gate *gate);
void gate_release_all_waiters(struct gate *gate);
/* Requires a cache that satisfies REFRESH_OWNERS. */
void gate_fail_waiters_if_abandoned(struct gate *gate);
