/* Starting a round, closing one, and deleting the members of expired mounts. Normally the mount
 * whose multi was the last of a phase does the first two. A resync on any mount does all three, so
 * none depends on that mount's survival. Each function that returns a bool, but for the predicate,
 * returns whether it sent the object's batch. */
#pragma once

#include "recipes/barrier/state.h"

/* These three are for a resync, and read `barrier->member_list`. */
bool rounds_has_dead_member(const struct barrier *barrier);
/* Also fails a running round if a dead member had not finished. */
[[nodiscard]] bool rounds_clear_dead_members(struct barrier *barrier);
/* Starts or closes the round if that is due. No member may be dead. */
[[nodiscard]] bool rounds_advance(struct barrier *barrier);

/* For a scheduler pass: acts on `transition.may_start` or `transition.may_close`. */
[[nodiscard]] bool rounds_send_pending(struct barrier *barrier);
/* Starts the round if it is due, without a resync. `name_count` is the number of name znodes at the
 * time of `tickets_listing`. A later change of the tickets fails the multi, and the mount that made
 * it is then responsible for the start. No batch may be in flight. */
void rounds_start_from_listing(struct barrier *barrier, const struct op *tickets_listing,
                               size_t name_count);
/* Sends a close outside the scheduler, behind the multi in flight. It fails unless that multi
 * deletes the last ticket. Its success is learned from the notify znode. */
void rounds_send_speculative_close(struct barrier *barrier);
