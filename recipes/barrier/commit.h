/* Group commit: one multi carries the joins, finishes and leaves of all pending local members. Its
 * results give the numbers of tickets and names, which show whether it was the last of its phase.
 */
#pragma once

#include "recipes/barrier/state.h"

/* For a scheduler pass. The barrier must be synced, and its record not CACHE_INVALID. Returns
 * whether it sent a batch. */
[[nodiscard]] bool commit_send_pending(struct barrier *barrier);
