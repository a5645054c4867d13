#include "fs/cli/work/task.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/common/file_io.h"
#include "fs/cli/work/backoff.h"
#include "fs/cli/work/event_loop.h"
#include "fs/cli/work/shard_queue.h"
#include "fs/cli/work/watchdog.h"

/* After this many errors, the previous holder of a claim is not merely slow to release it. */
constexpr unsigned WARN_AFTER_ERROR_COUNT = 8;

/* Closes without unlocking: a process that has inherited the descriptor keeps the claim. */
void task_release_claim(struct task *task)
{
    if (task->worker.claim_fd < 0)
        return;
    watchdog_remove_claim(task->worker.claim_fd);
    close(task->worker.claim_fd);
    task->worker.claim_fd = -1;
    task->scheduler->claim_count--;
}

void task_stop_waiting(struct task *task)
{
    timer_cancel(&task->timer);
    if (task->state != TASK_READY)
        return;
    task->state = TASK_BACKOFF;
    task->scheduler->ready_count--;
    DL_DELETE2(task->scheduler->ready_queue, task, prev_ready, next_ready);
}

void task_destroy(struct task *task)
{
    assert(!task->worker.supervisor);
    task_stop_waiting(task);
    task_release_claim(task);
    task->shard->task = nullptr;
    shard_queue_update(task->scheduler, task->shard);
    DL_DELETE(task->scheduler->tasks, task);
    free(task);
}

bool task_can_run(const struct task *task)
{
    return task->shard->is_granted && !task->is_lost && !task->scheduler->is_closed;
}

bool task_is_waiting(const struct task *task)
{
    return task->state == TASK_BACKOFF || task->state == TASK_READY;
}

void task_start_backoff(struct task *task, int64_t delay_ms)
{
    task->state = TASK_BACKOFF;
    if (task_can_run(task) && delay_ms > 0)
        timer_start(&task->timer, delay_ms);
    else
        task_destroy(task);
}

void task_set_ready(struct task *task)
{
    task->state = TASK_READY;
    task->scheduler->ready_count++;
    DL_APPEND2(task->scheduler->ready_queue, task, prev_ready, next_ready);
}

static void on_task_timer(struct ev_loop *, ev_timer *timer, int)
{
    struct task *task = CONTAINER_OF(timer, struct task, timer);
    if (task->state == TASK_READY)
        task->scheduler->has_short_tasks = false;
    if (task->state == TASK_READY || task->worker.claim_fd < 0)
        task_destroy(task);
    else
        task_set_ready(task);
}

struct task *task_create(struct scheduler *scheduler, struct shard *shard)
{
    struct task *task = shard->task = xcalloc(1, sizeof *task);
    *task = (struct task){.scheduler = scheduler, .shard = shard, .state = TASK_CLAIMING};
    ev_init(&task->timer, on_task_timer);
    DL_APPEND(scheduler->tasks, task);
    return task;
}

/* A transient error means that the shard is moving, the lease or the job is gone, or the host lacks
 * a resource. If such a state persists, `.events` reports it. */
static bool is_transient_error(int error)
{
    return error != EACCES && error != EPERM && error != EROFS && error != EBADMSG;
}

void task_handle_error(struct task *task, const char *action, int error)
{
    struct scheduler *scheduler = task->scheduler;
    struct shard *shard = task->shard;
    if (!is_transient_error(error)) {
        print_error("cannot %s item %s: %s", action, shard->item, describe_error(error));
        scheduler->on_fatal_error(EXIT_INTERNAL_ERROR);
    } else if (++shard->error_count == WARN_AFTER_ERROR_COUNT) {
        print_error("cannot %s item %s yet: %s", action, shard->item,
                    error == EWOULDBLOCK && task->state == TASK_CLAIMING && !task->is_locked
                        ? "another process on this host has claimed it, or inherited the last claim"
                        : describe_error(error));
    }
    task_release_claim(task);
    task_start_backoff(task, get_error_backoff_ms(shard->error_count));
}
