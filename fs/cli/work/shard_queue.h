/* The scheduler's table of shards, and its FIFO queue of those that need a task. */
#pragma once

#include "fs/cli/work/event.h"
#include "fs/cli/work/state.h"

/* Handles EVENT_GRANT. `shard` is the existing one for `event->file`, or nullptr. */
void shard_queue_grant(struct scheduler *scheduler, struct shard *shard, const struct event *event);
/* Does nothing if `shard` is not queued. */
void shard_queue_remove(struct scheduler *scheduler, struct shard *shard);
/* Requeues `shard`, which must have no task, at the end. Frees it if it is not granted. */
void shard_queue_update(struct scheduler *scheduler, struct shard *shard);
