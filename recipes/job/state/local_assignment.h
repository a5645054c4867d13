/* This mount's own assignment: creating it in the cache, applying it to the local instances, and
 * discarding it. assignment_writer.h carries changes in the other direction. */
#pragma once

#include "recipes/job/state/state.h"

/* Adds an empty one under a new name, which is not stored yet. There must be none. */
void local_assignment_create(struct job *job);
/* Gives each instance the slots and flags of its entry, if the cached assignment has changed.
 * Completes the joins and leaves that it shows to be stored. */
void local_assignment_apply(struct job *job);
/* Removes it from the cache. Every grant and claim is lost, and the instances must rejoin. */
void local_assignment_discard(struct job *job);
/* The same if its znode may exist or have existed, as after a session has ended. The assignments
 * are listed again, so that the znode is found and deleted as garbage. */
void local_assignment_reset(struct job *job);
