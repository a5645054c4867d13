/* Removing a member's file. */
#pragma once

#include "recipes/runtime/call.h"

/* A local member leaves. Another mount's is evicted, which fails its round if that is running; if
 * it has finished, that gives EBUSY unless the round is broken. Begin it with CALL_UNORDERED. */
call_fn barrier_remove_member;
