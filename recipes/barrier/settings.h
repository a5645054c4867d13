/* Writing a barrier's `size` and `expect`. Neither can change while there are members (EBUSY), but
 * writing the current value always succeeds, so every host may write it. */
#pragma once

#include "recipes/runtime/call.h"

/* `input` is the value as written. A new size clears `expect`. */
call_fn barrier_write_size;
/* `input` is a normalized list. Unless the result is empty, its length becomes the size. */
call_fn barrier_write_expect, barrier_append_expect;
/* Fails as writing a different list would. */
call_fn barrier_check_expect_may_change;
/* Succeeds if `instance_name` is a valid size. */
call_fn barrier_find_size_directory;

/* The size in a join's `instance_name`, or 0 if there is none or it is invalid. */
uint64_t barrier_get_required_size(const struct call *call);
/* For a continuation: writes that size and runs `on_commit`, or fails the call, or repeats the
 * continuation after another refresh. */
void barrier_store_required_size(struct call *call, call_fn *on_commit);
/* For a continuation with REFRESH_MEMBER_LIST. If there are members, returns true after retrying
 * the call or failing it with EBUSY and a message that begins with `description`. */
[[nodiscard]] bool barrier_reject_if_in_use(struct call *call, const char *description);
