/* Which znodes each refresh flag requires, whether the cache has them, and the reads that get them.
 * A reply can reveal further znodes, so filling the cache may take several batches. */
#pragma once

#include "recipes/job/state/state.h"

/* As a `sequence`: every change that this mount has been notified of. */
constexpr uint64_t LATEST_SEQUENCE = UINT64_MAX;

/* Whether the parts of the cache that `refresh_flags` selects have every change that was notified
 * up to `sequence`, and no garbage. With CACHE_INVALID as `sequence`, any usable version is enough.
 * The result is also true if the job is missing or has an error, since no read would help. */
bool job_cache_is_current(const struct job *job, unsigned refresh_flags, uint64_t sequence);
/* Adds a read of each selected znode that is not current. Its entry counts as valid from now on. */
void job_cache_add_reads(struct job *job, struct batch *batch, unsigned refresh_flags);
