/* Finishing. The call is queued at its member, and commit.h deletes the member's ticket. */
#pragma once

#include "recipes/runtime/call.h"

/* For a local member of a running round; others give EPERM. Supports CALL_DRY_RUN and
 * CALL_EXCLUSIVE. */
call_fn barrier_finish;
