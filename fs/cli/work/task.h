/* The lifetime of a task, and its two waiting states: TASK_BACKOFF and TASK_READY. */
#pragma once

#include "fs/cli/work/state.h"

/* Returns a task in TASK_CLAIMING, whose `worker` the caller must initialize. */
struct task *task_create(struct scheduler *scheduler, struct shard *shard);
/* Releases the claim, and requeues or frees the shard. `task` must have no running worker and no
 * outstanding blocking call. */
void task_destroy(struct task *task);
/* Does nothing if `task` has no claim. */
void task_release_claim(struct task *task);

bool task_can_run(const struct task *task);
/* True in TASK_BACKOFF and TASK_READY. */
bool task_is_waiting(const struct task *task);

/* After `delay_ms`, `task` becomes ready if it still has its claim, and is otherwise destroyed. It
 * is destroyed at once if `delay_ms` is 0 or it cannot run. */
void task_start_backoff(struct task *task, int64_t delay_ms);
void task_set_ready(struct task *task);
/* Cancels the timer, and removes `task` from `ready_queue`. */
void task_stop_waiting(struct task *task);
/* Handles the `error` of `action` ("claim", "start" or "mark"): releases the claim, and starts a
 * backoff. A permanent error also calls `on_fatal_error`. May destroy `task`. */
void task_handle_error(struct task *task, const char *action, int error);
