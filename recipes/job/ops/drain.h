/* The `.drain` file of the instance `instance_name`. A draining instance gives up its shards and
 * gets no more. The flag is stored in the instance's assignment entry, whichever mount sets it. */
#pragma once

#include "recipes/runtime/call.h"

call_fn job_find_drain;
/* With CALL_EXCLUSIVE, gives EEXIST if the instance is draining already. */
call_fn job_drain;
/* Gives ENOENT if the instance is not draining. */
call_fn job_undrain;
