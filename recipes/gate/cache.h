/* Reads a gate into its cache, in up to three stages: the gate's own znode; the listing of its
 * holds, if `children_version` has changed; and each hold's record. After the first, it releases
 * the waiters for whom the gate has opened. */
#pragma once

#include "recipes/gate/state.h"

/* The recipe's `refresh`. */
void gate_refresh(struct object *object, struct batch *batch, unsigned refresh_flags);
/* Sends the next stage and returns true, unless the cache satisfies `refresh_flags`. No batch may
 * be in flight. */
[[nodiscard]] bool gate_send_missing_reads(struct gate *gate, unsigned refresh_flags);
