#include "fs/cli/work/task_result.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/common/duration.h"
#include "fs/cli/common/file_io.h"
#include "fs/cli/process/spawn.h"
#include "fs/cli/work/backoff.h"
#include "fs/cli/work/command.h"
#include "fs/cli/work/task.h"
#include "fs/cli/work/watchdog.h"
#include "fs/cli/work/worker_limit.h"

static int store_mark(struct blocking_call *blocking_call)
{
    const struct task *task = CONTAINER_OF(blocking_call, struct task, blocking_call);
    const struct instance *instance = task->scheduler->instance;
    return touch_file(task->has_failed ? instance->failed_fd : instance->finished_fd,
                      task->shard->file, 0);
}

static void on_mark_stored(struct blocking_call *blocking_call, int error)
{
    struct task *task = CONTAINER_OF(blocking_call, struct task, blocking_call);
    struct shard *shard = task->shard;
    task->scheduler->marking_count--;
    if (error) {
        task_handle_error(task, "mark", error);
        return;
    }
    task->scheduler->finished_count += !task->has_failed;
    shard->failure_count = shard->error_count = 0;
    task_destroy(task);
}

static int64_t get_lifetime_ms(const struct task *task)
{
    return get_clock_ms(CLOCK_MONOTONIC) - task->started_ms;
}

static void submit_mark(struct task *task)
{
    struct scheduler *scheduler = task->scheduler;
    scheduler->has_short_tasks = get_lifetime_ms(task) < SHORT_TASK_MS;
    task->state = TASK_MARKING;
    scheduler->marking_count++;
    task->blocking_call = (struct blocking_call){.run = store_mark, .on_complete = on_mark_stored};
    call_batch_add(&scheduler->mark_batch, &task->blocking_call, SHORT_TASK_MS);
    if (!scheduler->has_short_tasks || !scheduler->shard_queue ||
        scheduler->mark_batch.count >= MAX_SHORT_TASK_MARKS * 3 / 4)
        call_batch_submit(&scheduler->mark_batch);
}

/* `description` says how the command ended, as in "exited with status 3". */
static void schedule_retry(struct task *task, const char *description, int64_t delay_ms)
{
    print_error("item %s: %s %s; trying again in %s", task->shard->item,
                task->scheduler->options->command[0], description, format_duration(delay_ms).text);
    /* In a run, a retry keeps its claim, so that it stays in that run and on this instance. */
    if (!scheduler_uses_runs(task->scheduler))
        task_release_claim(task);
    task_start_backoff(task, delay_ms);
}

static void handle_failure(struct task *task, const char *description)
{
    const struct scheduler *scheduler = task->scheduler;
    struct shard *shard = task->shard;
    const char *command = scheduler->options->command[0];
    bool uses_runs = scheduler_uses_runs(scheduler);
    if (!uses_runs && get_lifetime_ms(task) >= HEALTHY_LIFETIME_MS)
        shard->failure_count = 0;
    shard->failure_count++;
    if (uses_runs && shard->failure_count > scheduler->options->retries) {
        print_error("item %s failed: %s %s", shard->item, command, description);
        task->has_failed = true;
        submit_mark(task);
        return;
    }
    schedule_retry(task, description, get_failure_backoff_ms(shard->failure_count));
}

void task_handle_start_error(struct task *task, int error)
{
    struct scheduler *scheduler = task->scheduler;
    if (error == ECANCELED || scheduler->is_closed) {
        task_destroy(task);
    } else if (error == EAGAIN || error == ENOMEM) {
        handle_process_limit("a worker", error);
        worker_limit_lower(scheduler);
        task_handle_error(task, "start", error);
    } else if (error == ETXTBSY) {
        task_handle_error(task, "start", error);
    } else if (is_program_named_by_item(scheduler->options) ||
               (!scheduler_uses_runs(scheduler) &&
                (scheduler->has_started_command || workers_has_started_command()))) {
        /* The item names the program, or a running service's program is being replaced. */
        AUTO_FREE char *description = xasprintf("cannot be run: %s", strerror(error));
        handle_failure(task, description);
    } else {
        print_start_error(scheduler->options->command[0], error);
        task_destroy(task);
        scheduler->on_fatal_error(exit_status_from_errno(error));
    }
}

/* Whether `fd` is a pipe or socket without a reader, or a terminal that has hung up. */
static bool is_output_closed(int fd)
{
    struct pollfd output = {.fd = fd};
    return poll(&output, 1, 0) > 0;
}

/* A program that ignores SIGPIPE reports EPIPE with any exit status. A service is restarted after
 * such a status, since the cause may be another. */
static bool has_failed_on_closed_output(const struct task *task)
{
    if (exit_status_from_wait_status(task->worker.wait_status) == EXIT_SIGNALLED + SIGPIPE)
        return is_output_closed(STDOUT_FILENO) || is_output_closed(STDERR_FILENO);
    return task->worker.wait_status && scheduler_uses_runs(task->scheduler) &&
           is_output_closed(STDOUT_FILENO);
}

static void handle_closed_output(struct task *task)
{
    struct scheduler *scheduler = task->scheduler;
    if (!scheduler->is_closed)
        print_error(
            "stopping work on job %s, because its output has no reader; the unfinished items "
            "stay pending",
            scheduler->instance->job.name);
    task_destroy(task);
    scheduler->on_fatal_error(EXIT_SIGNALLED + SIGPIPE);
}

static void handle_success(struct task *task)
{
    if (task->worker.was_sigterm_sent)
        print_error("item %s: %s succeeded, but left processes running, which were stopped; make "
                    "it wait for them, or start them outside work",
                    task->shard->item, task->scheduler->options->command[0]);
    if (scheduler_uses_runs(task->scheduler)) {
        submit_mark(task);
        return;
    }
    task->shard->failure_count = task->shard->error_count = 0;
    task_release_claim(task);
    task_start_backoff(task, get_restart_delay_ms(get_lifetime_ms(task)));
}

void task_handle_worker_exit(struct worker *worker)
{
    struct task *task = CONTAINER_OF(worker, struct task, worker);
    task->scheduler->running_count--;
    task->scheduler->has_started_command |= !worker->start_error;
    if (worker->was_stopped) {
        if (worker->epoch != watchdog_get_epoch() && scheduler_record_loss(task->scheduler))
            print_error(
                "the watchdog killed the workers of job %s, since this process was frozen or "
                "their lease ran out",
                task->scheduler->instance->job.name);
        task_destroy(task);
    } else if (worker->start_error) {
        task_handle_start_error(task, worker->start_error);
    } else if (worker_was_killed_by_forwarded_signal(worker)) {
        /* The item is not the cause, so `failure_count` stays as it is. */
        AUTO_FREE char *description = format_wait_status(worker->wait_status);
        schedule_retry(task, description, get_failure_backoff_ms(1));
    } else if (has_failed_on_closed_output(task)) {
        handle_closed_output(task);
    } else if (worker->wait_status) {
        AUTO_FREE char *description = format_wait_status(worker->wait_status);
        handle_failure(task, description);
    } else {
        handle_success(task);
    }
}
