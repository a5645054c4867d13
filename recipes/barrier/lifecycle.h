/* mkdir and rmdir of a barrier. Both look for their own effect after a lost reply. */
#pragma once

#include "recipes/runtime/call.h"

call_fn barrier_create;
/* Gives EBUSY while there are members. Deletes a corrupt barrier recursively, and nothing of one
 * that requires an unsupported feature. */
call_fn barrier_remove;
