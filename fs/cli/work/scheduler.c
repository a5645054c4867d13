#include "fs/cli/work/scheduler.h"

#include <sys/param.h>
#include <utlist.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/work/shard_queue.h"
#include "fs/cli/work/task.h"
#include "fs/cli/work/task_start.h"
#include "fs/cli/work/watchdog.h"
#include "fs/cli/work/worker_limit.h"
#include "recipes/base/fields.h"

constexpr size_t MAX_CONCURRENT_CLAIMS = 16;

/* Returns whether another claim can be opened. Reports once that the limit bounds the workers. */
static bool check_fd_limit(struct scheduler *scheduler)
{
    if (!scheduler->has_reported_fd_limit &&
        scheduler->running_count >= scheduler->max_claim_count) {
        print_error("only %zu workers can run at a time; raise the limit on open files, or add "
                    "instances",
                    scheduler->max_claim_count);
        scheduler->has_reported_fd_limit = true;
    }
    return scheduler->claim_count < scheduler->max_claim_count;
}

void scheduler_dispatch(struct scheduler *scheduler)
{
    size_t parallel = worker_limit_get(scheduler);
    /* Items whose marks are pending in an outage run again, so their number is bounded. */
    size_t max_marking_count = MAX(parallel, scheduler->has_short_tasks ? MAX_SHORT_TASK_MARKS : 0);
    if (scheduler->is_closed || scheduler->marking_count > max_marking_count ||
        !watchdog_allows_worker(watchdog_get_epoch()))
        return;
    while (scheduler->ready_queue && scheduler->running_count < parallel) {
        struct task *task = scheduler->ready_queue;
        task_stop_waiting(task);
        task_start_worker(task);
    }
    /* A claim takes about as long as a short task, so those are claimed in advance, except with
     * --parallel 1, which keeps the order of the list. */
    size_t max_active_count = scheduler->has_short_tasks ? 2 * parallel - 1 : parallel;
    while (scheduler->shard_queue && !scheduler->is_closed &&
           scheduler->claiming_count < MAX_CONCURRENT_CLAIMS &&
           scheduler->claiming_count + scheduler->ready_count + scheduler->running_count <
               max_active_count &&
           check_fd_limit(scheduler)) {
        struct shard *shard = scheduler->shard_queue;
        shard_queue_remove(scheduler, shard);
        task_claim_shard(scheduler, shard);
    }
}

static void invalidate_task(struct task *task, int64_t grace_ms)
{
    struct scheduler *scheduler = task->scheduler;
    task->is_lost = true;
    if (task->state == TASK_RUNNING) {
        if (scheduler_record_loss(scheduler))
            print_error("stopping the workers of job %s, since this instance may no longer own "
                        "their shards",
                        scheduler->instance->job.name);
        worker_stop(&task->worker, grace_ms);
    } else if (task->state == TASK_CLAIMING) {
        task_start_if_claimed(task);
    } else if (task_is_waiting(task)) {
        task_destroy(task);
    }
}

void scheduler_handle_event(struct scheduler *scheduler, const struct event *event,
                            int64_t lost_grace_ms)
{
    struct shard *shard;
    HASH_FIND_STR(scheduler->shards, event->file, shard);
    struct task *task = shard ? shard->task : nullptr;
    if (event->kind == EVENT_GRANT) {
        shard_queue_grant(scheduler, shard, event);
    } else if (event->kind == EVENT_CLAIM) {
        if (!task || task->state != TASK_CLAIMING || !parse_decimal(event->detail, &task->run))
            return;
        task->token = event->number;
        task_start_if_claimed(task);
    } else if (shard) {
        shard->is_granted = false;
        if (!task)
            shard_queue_update(scheduler, shard);
        else if (event->kind == EVENT_LOST)
            invalidate_task(task, lost_grace_ms);
        else if (task_is_waiting(task))
            task_destroy(task);
        else if (task->state == TASK_RUNNING && !scheduler_uses_runs(scheduler))
            worker_stop(&task->worker, scheduler->options->grace_ms);
    }
}

void scheduler_invalidate_claims(struct scheduler *scheduler, int64_t grace_ms)
{
    struct task *task, *next;
    DL_FOREACH_SAFE (scheduler->tasks, task, next)
        invalidate_task(task, grace_ms);
}

void scheduler_invalidate_shards(struct scheduler *scheduler, int64_t grace_ms)
{
    scheduler_invalidate_claims(scheduler, grace_ms);
    struct shard *shard, *next;
    HASH_ITER (hh, scheduler->shards, shard, next) {
        shard->is_granted = false;
        if (!shard->task)
            shard_queue_update(scheduler, shard);
    }
}

void scheduler_kill_lost_workers(struct scheduler *scheduler)
{
    struct task *task;
    DL_FOREACH (scheduler->tasks, task)
        if (task->state == TASK_RUNNING && task->is_lost)
            worker_stop(&task->worker, 0);
}

void scheduler_close(struct scheduler *scheduler)
{
    scheduler->is_closed = true;
    struct task *task, *next;
    DL_FOREACH_SAFE (scheduler->tasks, task, next)
        if (task_is_waiting(task))
            task_destroy(task);
}

void scheduler_stop_workers(struct scheduler *scheduler, int64_t grace_ms)
{
    struct task *task;
    DL_FOREACH (scheduler->tasks, task)
        if (task->state == TASK_RUNNING)
            worker_stop(&task->worker, grace_ms);
}
