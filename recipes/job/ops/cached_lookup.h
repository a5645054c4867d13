/* Lookups without a request. `ls -l` looks up every name that it has listed, and a refresh for each
 * would take minutes. So a long listing opens a window in which a lookup may succeed from a cache
 * that was refreshed recently. The window stays open while lookups keep coming. */
#pragma once

#include "recipes/job/state/state.h"

/* Completes a listing of items with `names`, and opens the window if the list is long. */
void call_return_item_listing(struct call *call, struct byte_buffer *names);
/* Records a lookup, which extends the window if it is open. */
void cached_lookup_extend_window(struct job *job);
/* Whether a lookup may succeed from the parts of the cache that `refresh_flags` selects. */
bool cached_lookup_is_allowed(const struct job *job, unsigned refresh_flags);
