/* Lookup of a member's file. The kernel locks the directory meanwhile, and every join with a new
 * name begins with one, so a lookup reads as little as it can and never waits out an outage. */
#pragma once

#include "recipes/runtime/call.h"

/* For a local member, these two set `handle_id` to its membership and complete at once. */
call_fn barrier_find_member;
/* Gives ENOENT unless the member has finished. */
call_fn barrier_find_finished;
