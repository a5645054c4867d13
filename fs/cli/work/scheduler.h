/* Schedules the work on the shards of one instance: claim, run, retry, mark, release.
 *
 *   state      ends when                             on `revoke`        on `lost`
 *   queued     there is capacity, and a lease        freed              freed
 *   claiming   it has the lock and the `claim` event released then      released then
 *   ready      a worker may start                    released           released
 *   running    all its processes have exited         stopped (*)        stopped, short grace
 *   backoff    its timer expires                     released           released
 *   marking    the mark is stored, or rejected       -                  -
 *
 * (*) Except under --once and --every, where the item continues and is marked.
 *
 * Call these functions in the event loop. */
#pragma once

#include "fs/cli/work/event.h"
#include "fs/cli/work/state.h"

/* For any known event but EVENT_LEASE. `lost_grace_ms` applies to a worker whose shard is lost. */
void scheduler_handle_event(struct scheduler *scheduler, const struct event *event,
                            int64_t lost_grace_ms);
/* Starts as many workers and claims as the limits allow. Call it only while the lease is valid. */
void scheduler_dispatch(struct scheduler *scheduler);
/* Stops every worker, and treats every claim as lost. The shards stay granted. */
void scheduler_invalidate_claims(struct scheduler *scheduler, int64_t grace_ms);
/* The same, and also discards the grants. */
void scheduler_invalidate_shards(struct scheduler *scheduler, int64_t grace_ms);
/* Sends SIGKILL to the workers of lost claims now. */
void scheduler_kill_lost_workers(struct scheduler *scheduler);
/* No worker starts after this. */
void scheduler_close(struct scheduler *scheduler);
/* Stops all workers. Call scheduler_close() first. */
void scheduler_stop_workers(struct scheduler *scheduler, int64_t grace_ms);
