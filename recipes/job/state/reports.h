/* Builds this mount's status report from its shards, and combines it with the cached reports of the
 * other mounts. Whatever reads those requires REFRESH_OWNERS and REFRESH_REPORTS. */
#pragma once

#include "recipes/job/state/summary.h"

struct shard_status {
    /* Of the latest grant; 0 if unknown. */
    uint64_t token;
    bool is_claimed, is_revoking;
};

/* There must be a local assignment. The caller frees the result. */
struct status_report reports_build_local(const struct job *job);
/* Whether every report describes the cached version of its assignment and of the list. */
bool reports_are_current(const struct job *job);
/* Returns an array by slot, which the caller frees. `owners` is from summary_get_owners(). */
struct shard_status *reports_get_statuses(const struct job *job,
                                          const struct entry_ref *const *owners);
/* The number of pending items that are claimed, on any mount. */
uint32_t reports_count_running(const struct job *job);
