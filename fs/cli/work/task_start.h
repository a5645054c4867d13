/* Claims a shard, and starts its worker. */
#pragma once

#include "fs/cli/work/state.h"

/* Creates the task of `shard`, which must be granted and have none, and requests its lock. */
void task_claim_shard(struct scheduler *scheduler, struct shard *shard);
/* Ends TASK_CLAIMING if the lock is held, and the `claim` event has arrived or the claim is lost.
 * May destroy `task`. */
void task_start_if_claimed(struct task *task);
/* Starts the worker of `task`, which must hold its claim. May destroy `task`. */
void task_start_worker(struct task *task);
