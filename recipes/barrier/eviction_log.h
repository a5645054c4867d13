/* The record's `evicted` lines. Mounts replay them in place of a resync, so that evicting N members
 * does not cost every mount N resyncs. */
#pragma once

#include "recipes/barrier/state.h"

/* Counts and logs the eviction of `entry`, which must outlive `record`. */
void eviction_log_append(struct record *record, const struct member_entry *entry);
/* Each eviction rewrites the roster. If that is long and its round is over, this keeps only the
 * leader and the finished members of `member_list`, which must be of that record. Returns the new
 * roster, for the caller to free after `record`'s last use, or nullptr. */
[[nodiscard]] struct roster_entry *
eviction_log_shorten_roster(struct record *record, const struct member_list *member_list);
/* How many evictions lead from `barrier->record` to `next`; 0 unless all can be replayed. */
size_t eviction_log_count_replayable(const struct barrier *barrier, const struct record *next);
/* Applies the last `count` evictions of `barrier->record` to the local members and member list. */
void eviction_log_replay(struct barrier *barrier, size_t count);
