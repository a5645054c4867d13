/* mkdir and rmdir of a gate. */
#pragma once

#include "recipes/runtime/call.h"

call_fn gate_create;
/* Gives EBUSY while the gate has holds. A corrupt gate is deleted with all its znodes. */
call_fn gate_remove;
