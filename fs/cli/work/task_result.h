/* What follows a worker's exit: a mark, a retry, a restart or a fatal error. Both functions may
 * destroy the task. */
#pragma once

#include "fs/cli/work/state.h"

/* The `on_exit` callback of a task's worker. */
void task_handle_worker_exit(struct worker *worker);
/* For the `error` of a command that was not executed. */
void task_handle_start_error(struct task *task, int error);
