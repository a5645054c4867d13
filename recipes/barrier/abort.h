/* A barrier's `abort` file. */
#pragma once

#include "recipes/runtime/call.h"

/* Fails the gathering or running round with ECANCELED, and `input` as the reason. If the round is
 * done, evicts the finished members that have not left.
 *
 * Sets `handle_id` to the round that it affected. A later write to the same file handle passes that
 * back, and so replaces the reason but never aborts a later round. */
call_fn barrier_abort;
