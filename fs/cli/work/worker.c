#include "fs/cli/work/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utlist.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/common/duration.h"
#include "fs/cli/process/kill_retry.h"
#include "fs/cli/process/supervisor.h"
#include "fs/cli/work/event_loop.h"
#include "fs/cli/work/watchdog.h"

constexpr int64_t NO_DEADLINE = INT64_MAX;

/* Above what scripts pick for themselves, and low enough for select(). */
constexpr int INHERITED_CLAIM_FD = 60;
constexpr int MAX_FD_LIMIT = 1 << 20;
constexpr int64_t IDLE_SUPERVISOR_TIMEOUT_MS = 10000;

/* The argument of prepare_child(). */
struct child_context {
    int claim_fd;
    uint64_t epoch;
};

/* The workers that have at least one process. */
static struct worker *running_workers;
/* One timer for all workers, so that those that are due together share one process table. */
static ev_timer signal_timer;
static int64_t next_signal_ms = NO_DEADLINE;
static ev_timer idle_timer;
static struct rlimit inherited_limit;
static int null_fd;

static int prepare_child(const void *context)
{
    const struct child_context *child_context = context;
    if (dup2(null_fd, STDIN_FILENO) < 0 || dup2(child_context->claim_fd, INHERITED_CLAIM_FD) < 0 ||
        fcntl(INHERITED_CLAIM_FD, F_SETFD, 0) < 0 || setrlimit(RLIMIT_NOFILE, &inherited_limit) < 0)
        return errno;
    return watchdog_register_worker(child_context->claim_fd, child_context->epoch) ? 0 : ECANCELED;
}

static int64_t get_next_signal_ms(const struct worker *worker)
{
    return MIN(worker->sigterm_at_ms, worker->sigkill_at_ms);
}

static void schedule_signals(int64_t due_ms)
{
    if (due_ms >= next_signal_ms)
        return;
    next_signal_ms = due_ms;
    timer_start(&signal_timer, MAX(due_ms - get_clock_ms(CLOCK_MONOTONIC), 0));
}

/* A descendant that has the output open is probably still processing it, as in `> >(gzip)`. */
static void extend_linger(struct worker *worker, const struct process_table *table, int64_t now_ms)
{
    if (now_ms >= worker->max_linger_until_ms ||
        !supervisor_has_output_writer(worker->supervisor, table))
        return;
    worker->sigterm_at_ms = MIN(now_ms + worker->linger_ms, worker->max_linger_until_ms);
    worker->sigkill_at_ms = worker->sigterm_at_ms + worker->grace_ms;
}

static void signal_worker(struct worker *worker, struct process_table *table, int64_t now_ms)
{
    if (now_ms >= worker->sigterm_at_ms) {
        supervisor_signal_tree(worker->supervisor, table, SIGTERM);
        supervisor_signal_tree(worker->supervisor, table, SIGCONT);
        worker->was_sigterm_sent = true;
        worker->sigterm_at_ms = NO_DEADLINE;
    }
    if (now_ms >= worker->sigkill_at_ms) {
        supervisor_signal_tree(worker->supervisor, table, SIGKILL);
        worker->sigkill_at_ms =
            get_clock_ms(CLOCK_MONOTONIC) + get_kill_retry_delay_ms(++worker->kill_count);
        if (worker->kill_count == UNRESPONSIVE_KILL_COUNT)
            report_unresponsive_process();
    }
}

static void send_due_signals(struct ev_loop *, ev_timer *, int)
{
    int64_t now_ms = get_clock_ms(CLOCK_MONOTONIC), next_ms = NO_DEADLINE;
    struct process_table table = {};
    bool has_table = false;
    struct worker *worker;
    DL_FOREACH (running_workers, worker) {
        if (now_ms >= get_next_signal_ms(worker)) {
            if (!has_table)
                (void)process_table_read(&table);
            has_table = true;
            extend_linger(worker, &table, now_ms);
            signal_worker(worker, &table, now_ms);
        }
        next_ms = MIN(next_ms, get_next_signal_ms(worker));
    }
    process_table_free(&table);
    next_signal_ms = NO_DEADLINE;
    schedule_signals(next_ms);
}

static void schedule_stop(struct worker *worker, int64_t delay_ms, int64_t grace_ms)
{
    int64_t stop_at_ms = get_clock_ms(CLOCK_MONOTONIC) + delay_ms;
    if (!worker->was_sigterm_sent)
        worker->sigterm_at_ms = MIN(worker->sigterm_at_ms, stop_at_ms);
    worker->sigkill_at_ms = MIN(worker->sigkill_at_ms, stop_at_ms + grace_ms);
    schedule_signals(get_next_signal_ms(worker));
}

void worker_stop(struct worker *worker, int64_t grace_ms)
{
    worker->was_stopped = true;
    worker->max_linger_until_ms = 0;
    supervisor_cancel_start(worker->supervisor);
    schedule_stop(worker, 0, grace_ms);
}

static void terminate_idle_supervisors(struct ev_loop *, ev_timer *, int)
{
    supervisors_terminate_idle();
}

/* An exit handler, so that no helper has the mount open after `work` has exited. */
static void terminate_supervisors_at_exit(void)
{
    event_loop_suspend();
    supervisors_terminate_idle();
}

size_t workers_init(void)
{
    supervisors_require_proc();
    getrlimit(RLIMIT_NOFILE, &inherited_limit);
    struct rlimit limit = {MIN(inherited_limit.rlim_max, MAX_FD_LIMIT), inherited_limit.rlim_max};
    null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (null_fd < 0 || setrlimit(RLIMIT_NOFILE, &limit) < 0 ||
        close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
        die("cannot prepare to start workers: %m");
    supervisors_init(SUPERVISOR_BACKGROUND);
    (void)atexit(terminate_supervisors_at_exit);
    ev_init(&signal_timer, send_due_signals);
    ev_init(&idle_timer, terminate_idle_supervisors);
    return limit.rlim_cur;
}

int worker_start(struct worker *worker, char *const *argv, char *const *extra_environment)
{
    struct child_context child_context = {worker->claim_fd, worker->epoch};
    worker->supervisor =
        supervisor_start(&(struct spawn_options){.argv = argv,
                                                 .environment = extra_environment,
                                                 .prepare = prepare_child,
                                                 .context = &child_context,
                                                 .context_bytes = sizeof child_context});
    if (!worker->supervisor)
        return errno;
    worker->has_command_exited = worker->was_sigterm_sent = worker->was_stopped = false;
    worker->sigterm_at_ms = worker->sigkill_at_ms = NO_DEADLINE;
    worker->max_linger_until_ms = 0;
    worker->kill_count = 0;
    sigemptyset(&worker->forwarded_signals);
    DL_APPEND(running_workers, worker);
    return 0;
}

static void finish_worker(struct worker *worker)
{
    DL_DELETE(running_workers, worker);
    watchdog_add_claim(worker->claim_fd);
    supervisor_release(worker->supervisor);
    worker->supervisor = nullptr;
    if (!ev_is_active(&idle_timer))
        timer_start(&idle_timer, IDLE_SUPERVISOR_TIMEOUT_MS);
    worker->was_stopped |= watchdog_get_epoch() != worker->epoch;
    worker->on_exit(worker);
}

void workers_reap(void)
{
    supervisors_reap(watchdog_handle_child_exit);
    struct worker *worker, *next;
    DL_FOREACH_SAFE (running_workers, worker, next) {
        struct command_status status = supervisor_get_status(worker->supervisor);
        worker->start_error = status.start_error;
        worker->wait_status = status.wait_status;
        if (status.is_tree_empty) {
            finish_worker(worker);
        } else if (status.has_exited && !worker->has_command_exited) {
            worker->has_command_exited = true;
            if (!status.wait_status && !worker->was_stopped && worker->linger_ms)
                worker->max_linger_until_ms = get_clock_ms(CLOCK_MONOTONIC) + worker->grace_ms;
            schedule_stop(worker, status.wait_status ? 0 : worker->linger_ms, worker->grace_ms);
        }
    }
}

bool workers_has_started_command(void)
{
    const struct worker *worker;
    DL_FOREACH (running_workers, worker)
        if (supervisor_get_status(worker->supervisor).has_started)
            return true;
    return false;
}

void workers_forward_signal(int signal)
{
    struct worker *worker;
    DL_FOREACH (running_workers, worker) {
        pid_t pid = supervisor_get_command_pid(worker->supervisor);
        if (pid && kill(pid, signal) == 0)
            sigaddset(&worker->forwarded_signals, signal);
    }
}

bool worker_was_killed_by_forwarded_signal(const struct worker *worker)
{
    return WIFSIGNALED(worker->wait_status) &&
           sigismember(&worker->forwarded_signals, WTERMSIG(worker->wait_status)) == 1;
}
