/* Writes the local assignment when its instances have changed: joins, leaves, tombstones, and the
 * slots that they give up. */
#pragma once

#include "recipes/job/state/state.h"

/* The refresh flags that the local instances keep current, or 0 if there are none. */
unsigned assignment_writer_get_refresh_flags(const struct job *job);
/* Adds the writes that are due, and returns whether it added any. */
bool assignment_writer_add_writes(struct job *job, struct batch *batch);
