/* Adding and removing the hold `entry_name`. Each operation recognises its own write after a lost
 * reply. */
#pragma once

#include "recipes/runtime/call.h"

/* Sets `handle_id` if this call created the hold, and else to 0. If the hold exists it succeeds, or
 * with CALL_EXCLUSIVE gives EEXIST. ENOSPC past the limits on holds and on their names. */
call_fn gate_add_hold;
/* Removes the hold if it is still the one that `handle_id` created and has never been locked.
 * Succeeds either way. */
call_fn gate_undo_hold;
call_fn gate_remove_hold;
