/* Leaving. A local member leaves at once, and commit.h deletes its znodes. The call waits for that
 * only if the member's round is not over and the mount is connected. */
#pragma once

#include "recipes/runtime/call.h"

struct member;

/* These two take a membership in `handle_id`, and do nothing if it has ended. Begin them with
 * CALL_UNORDERED. */
call_fn barrier_unlock_member;
/* Withdraws a provisional join, unless the member is locked or has finished. */
call_fn barrier_undo_join;

/* Makes `member`, which must be present, leave, and completes or queues `call`. */
void barrier_leave(struct call *call, struct member *member, const char *leave_reason);
