/* The operations that only read a gate. */
#pragma once

#include "recipes/runtime/call.h"

/* Succeeds if the hold `entry_name` exists, and else gives ENOENT. */
call_fn gate_find_hold;
/* A corrupt gate lists as empty, so that `rm -r` reaches its rmdir. */
call_fn gate_list_holds;
/* Returns the host that created or last locked the hold `entry_name`. */
call_fn gate_read_hold;
/* Returns the content of `status`; see docs/files.md. */
call_fn gate_read_status;
