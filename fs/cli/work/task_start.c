#include "fs/cli/work/task_start.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>

#include "fs/cli/common/duration.h"
#include "fs/cli/work/command.h"
#include "fs/cli/work/event_loop.h"
#include "fs/cli/work/task.h"
#include "fs/cli/work/task_result.h"
#include "fs/cli/work/watchdog.h"
#include "fs/cli/work/worker_limit.h"

/* In a run: how long descendants have to exit after a successful command, before SIGTERM. */
constexpr int64_t LINGER_MS = 1000;

static int spawn_worker(struct task *task)
{
    const struct instance *instance = task->scheduler->instance;
    const char *item = task->shard->item;
    AUTO_FREE char **argv = build_worker_argv(task->scheduler->options, item);
    char *extra_environment[] = {
        xasprintf("COORDFS_ITEM=%s", item),
        xasprintf("COORDFS_TOKEN=%" PRIu64, task->token),
        xasprintf("COORDFS_RUN=%" PRIu64, task->run),
        xasprintf("COORDFS_CHECKPOINT=%s/%s/%s", instance->job.path, instance->path,
                  task->shard->file),
        nullptr,
    };
    int error = worker_start(&task->worker, argv, extra_environment);
    for (size_t i = 0; i < COUNT_OF(extra_environment); i++)
        free(extra_environment[i]);
    return error;
}

void task_start_worker(struct task *task)
{
    struct scheduler *scheduler = task->scheduler;
    task->started_ms = get_clock_ms(CLOCK_MONOTONIC);
    int error = task_can_run(task) ? spawn_worker(task) : ECANCELED;
    if (error) {
        task_handle_start_error(task, error);
        return;
    }
    task->state = TASK_RUNNING;
    scheduler->running_count++;
    scheduler->has_reported_loss = false;
}

void task_start_if_claimed(struct task *task)
{
    if (!task->is_locked || !(task->run || task->is_lost))
        return;
    struct scheduler *scheduler = task->scheduler;
    scheduler->claiming_count--;
    if (scheduler->running_count < worker_limit_get(scheduler) || !task_can_run(task)) {
        task_start_worker(task);
        return;
    }
    /* The item was claimed in advance. If no worker exits soon, the claim is released so that the
     * item can move. */
    task_set_ready(task);
    timer_start(&task->timer, SHORT_TASK_MS);
}

static int lock_shard(struct blocking_call *blocking_call)
{
    struct task *task = CONTAINER_OF(blocking_call, struct task, blocking_call);
    int *claim_fd = &task->worker.claim_fd;
    if (*claim_fd < 0)
        *claim_fd =
            openat(task->scheduler->instance->shards_fd, task->shard->file, O_RDONLY | O_CLOEXEC);
    if (*claim_fd < 0)
        return errno;
    watchdog_add_claim(*claim_fd);
    return flock(*claim_fd, LOCK_EX | LOCK_NB) < 0 ? errno : 0;
}

static void on_lock_result(struct blocking_call *blocking_call, int error)
{
    struct task *task = CONTAINER_OF(blocking_call, struct task, blocking_call);
    task->is_locked = !error;
    if (!error) {
        task_start_if_claimed(task);
        return;
    }
    task->scheduler->claiming_count--;
    task->scheduler->claim_count -= task->worker.claim_fd < 0;
    task_handle_error(task, "claim", error);
}

void task_claim_shard(struct scheduler *scheduler, struct shard *shard)
{
    assert(shard->is_granted && !shard->task);
    struct task *task = task_create(scheduler, shard);
    task->worker = (struct worker){
        .claim_fd = -1,
        .epoch = watchdog_get_epoch(),
        .grace_ms = scheduler->options->grace_ms,
        .linger_ms = scheduler_uses_runs(scheduler) ? LINGER_MS : 0,
        .on_exit = task_handle_worker_exit,
    };
    task->blocking_call = (struct blocking_call){.run = lock_shard, .on_complete = on_lock_result};
    scheduler->claiming_count++;
    scheduler->claim_count++;
    blocking_call_submit(&task->blocking_call);
}
