/* The cached record: reading it, and applying each new version to the local members and waiters.
 * In an ordinary round nothing else is read. state.h has the table of `cache.state`. */
#pragma once

#include "recipes/barrier/state.h"

extern const struct error corrupt_barrier_error;

/* Adds a read of the record to `batch`, and sends it. The reply completes a refresh, if the barrier
 * is still synced. */
void barrier_send_record_read(struct barrier *barrier, struct batch *batch);
/* Applies the result of `ops.record_read`. Returns false if that gave no valid record; the calls
 * that depend on it have then failed, and any refresh is complete. */
[[nodiscard]] bool barrier_apply_record_read(struct barrier *barrier);
/* Replaces the record with `advanced`, a copy of it after record_advance(). */
void barrier_apply_default_transition(struct barrier *barrier, const struct record *advanced);
/* For the reply to a multi that began with `ops.precondition`: handles its failure, and applies
 * `ops.record_read` if the batch has one. */
void barrier_handle_write_reply(struct barrier *barrier, const struct batch *batch);
/* Updates the waiters, and completes the refresh if one is under way. */
void barrier_complete_read(struct barrier *barrier);
/* With NO_ERROR, the barrier does not exist; otherwise it exists and is unusable. Clears the cache,
 * drops the local members, fails their calls and the waiters, and completes any refresh. */
void barrier_set_unavailable(struct barrier *barrier, struct error error);
