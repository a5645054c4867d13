/* Garbage collection: deletes the assignments of expired mounts, and the chunks of uploads that can
 * no longer commit. No znode of a job is ephemeral, since too many of those harm the ensemble; each
 * names its session instead. `refresh_flags` selects the garbage: assignments for
 * REFRESH_ASSIGNMENTS, and chunks for any of REFRESH_WITH_GC. */
#pragma once

#include "recipes/job/state/state.h"

/* Finds expired sessions without a request, if that is due and the mount registry is current. */
void gc_find_dead_sessions(struct job *job);
bool gc_is_due(const struct job *job, unsigned refresh_flags);
/* Adds deletions of garbage, and returns whether it added any. */
bool gc_add_writes(struct job *job, struct batch *batch, unsigned refresh_flags);
/* Adds deletions of the current list's chunks, to the multi that replaces that list. */
void gc_add_list_deletes(struct job *job, struct batch *batch);
