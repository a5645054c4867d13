/* A resync reads all of a barrier's znodes, deletes those of expired mounts, reconciles the local
 * members, and starts or closes a round that is due. It is the one recovery from every uncertainty:
 * a lost reply, a new session, an eviction, an expired mount. state.h has the table of its flags.
 *
 * A resync that writes, or whose reads are inconsistent, leaves the barrier unsynced, so that the
 * next scheduler pass sends another. One that succeeds completes the refresh under way. */
#pragma once

#include "recipes/barrier/state.h"

/* `batch` is empty, or has the sync or fence of a refresh. */
void resync_send(struct barrier *barrier, struct batch *batch);
/* Whether resync_send_validation() may replace a resync that must satisfy `refresh_flags`. */
bool resync_can_reuse_member_list(const struct barrier *barrier, unsigned refresh_flags);
/* Checks, without a listing, that the cached member list is still exact. */
void resync_send_validation(struct barrier *barrier, struct batch *batch);
