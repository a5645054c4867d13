/* When to send the multi for the local members. A phase cannot end without all of them, so a short
 * delay for those that are about to arrive (join or finish) costs nothing and saves commits. */
#pragma once

#include "recipes/barrier/state.h"

void batching_record_arrival(struct barrier *barrier);
/* For a member that has left a round that is over, and may join the next at once. */
void batching_record_leave(struct barrier *barrier);
/* If the multi should wait, schedules a pass for when it is due and returns true. Otherwise starts
 * a new batching period, and the caller must send what is pending. */
[[nodiscard]] bool batching_delay_if_incomplete(struct barrier *barrier);
