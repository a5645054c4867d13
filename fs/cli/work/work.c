#include "fs/cli/work/work.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/common/file_io.h"
#include "fs/cli/common/log_queue.h"
#include "fs/cli/process/signals.h"
#include "fs/cli/work/command.h"
#include "fs/cli/work/event_loop.h"
#include "fs/cli/work/event_reader.h"
#include "fs/cli/work/item_input.h"
#include "fs/cli/work/once.h"
#include "fs/cli/work/progress.h"
#include "fs/cli/work/schedule.h"
#include "fs/cli/work/setup.h"
#include "fs/cli/work/watchdog.h"
#include "fs/cli/work/worker.h"

/* File descriptors that are not available for claims. */
constexpr int RESERVED_FD_COUNT = 80;
/* After the last worker's exit: bounds the wait for the marks and the instance's removal. */
constexpr int64_t SHUTDOWN_TIMEOUT_MS = 2000;

static struct {
    struct work_options options;
    struct instance instance;
    struct scheduler scheduler;
    struct event_reader reader;
    struct watchdog_config watchdog;
    struct blocking_call setup_call, unlock_call;
    ev_io signal_watcher;
    ev_prepare prepare_watcher;
    ev_timer shutdown_timer;
    bool has_joined, is_leaving, has_left, has_outcome;
    int exit_status;
} work;

/* An exit handler, so that it can follow the others. */
static void raise_stop_signal(void)
{
    if (work.options.mode == MODE_ONCE && work.exit_status > EXIT_SIGNALLED)
        terminate_by_signal(work.exit_status - EXIT_SIGNALLED);
}

[[noreturn]] static void exit_work(void)
{
    exit(work.has_outcome ? once_print_summary(work.scheduler.finished_count) : work.exit_status);
}

static int unlock_instance(struct blocking_call *)
{
    return flock(work.instance.lock_fd, LOCK_UN) < 0 ? errno : 0;
}

static void on_unlocked(struct blocking_call *, int error)
{
    work.has_left |= error != 0;
}

/* Unlocking drains the instance, so each shard moves as soon as its own worker is gone. The first
 * reason to leave gives the exit status. */
static void leave_job(int exit_status)
{
    if (work.is_leaving)
        return;
    work.is_leaving = true;
    work.exit_status = exit_status;
    progress_stop();
    if (!work.has_joined)
        exit_work();
    scheduler_close(&work.scheduler);
    work.unlock_call = (struct blocking_call){.run = unlock_instance, .on_complete = on_unlocked};
    blocking_call_submit(&work.unlock_call);
}

static void stop_work(int exit_status)
{
    leave_job(exit_status);
    scheduler_stop_workers(&work.scheduler, work.options.grace_ms);
}

static void report_job_end(int error)
{
    const struct instance *instance = &work.instance;
    if (work.is_leaving)
        return;
    if (!error)
        print_error("instance %s has left job %s, because it was removed or its mount is stopping",
                    instance->name, instance->job.name);
    else
        print_error("cannot continue with job %s: %s", instance->job.name,
                    error == EIDRM || error == ENOENT ? "it was removed" : describe_error(error));
}

static void on_events_end(int error)
{
    report_job_end(error);
    work.has_left = true;
    leave_job(EXIT_INTERNAL_ERROR);
    scheduler_invalidate_shards(&work.scheduler, event_reader_get_lost_grace_ms(&work.reader));
}

/* A worker that is still running belongs to a later run, or to an item that was removed from the
 * list, and may finish. */
static void on_batch_end(int error)
{
    if (error && error != EREMOTEIO) {
        report_job_end(error);
        stop_work(EXIT_INTERNAL_ERROR);
    } else if (!work.is_leaving) {
        work.has_outcome = true;
        leave_job(0);
    }
}

static void report_interruption(int signal)
{
    if (work.options.starts_next_run && work.instance.first_run)
        print_error("interrupted by SIG%s; --run %" PRIu64 ", in place of --run next, continues "
                    "with the unfinished items",
                    sigabbrev_np(signal), work.instance.first_run);
    else
        print_error("interrupted by SIG%s; the same command continues with the unfinished items",
                    sigabbrev_np(signal));
}

static void handle_stop_signal(const struct signalfd_siginfo *received)
{
    static bool had_ctrl_c;
    bool is_ctrl_c = received->ssi_code == SI_KERNEL && received->ssi_signo == SIGINT;
    bool is_batch = work.options.mode == MODE_ONCE;
    if (is_batch && !work.is_leaving)
        report_interruption((int)received->ssi_signo);
    stop_work(is_batch ? EXIT_SIGNALLED + (int)received->ssi_signo : 0);
    /* Only a repeated Ctrl-C escalates to SIGKILL: timeout(1) sends each signal twice. */
    if (is_ctrl_c && had_ctrl_c)
        scheduler_stop_workers(&work.scheduler, 0);
    had_ctrl_c |= is_ctrl_c;
}

static void on_signal(struct ev_loop *, ev_io *watcher, int)
{
    struct signalfd_siginfo received;
    if (read(watcher->fd, &received, sizeof received) != sizeof received)
        return;
    if (received.ssi_signo == SIGCHLD)
        workers_reap();
    else if (is_stop_signal((int)received.ssi_signo))
        handle_stop_signal(&received);
    /* The kernel's own, such as SIGWINCH from the terminal, do not concern the workers. */
    else if (received.ssi_code != SI_KERNEL)
        workers_forward_signal((int)received.ssi_signo);
}

static void on_shutdown_timer(struct ev_loop *, ev_timer *, int)
{
    exit_work();
}

static void on_loop_iteration(struct ev_loop *, ev_prepare *, int)
{
    if (work.reader.has_lease)
        scheduler_dispatch(&work.scheduler);
    if (!work.is_leaving || work.scheduler.running_count)
        return;
    if (work.has_left)
        exit_work();
    if (!ev_is_active(&work.shutdown_timer))
        timer_start(&work.shutdown_timer, SHUTDOWN_TIMEOUT_MS);
}

static int run_join(struct blocking_call *)
{
    join_job(&work.instance);
    return 0;
}

static void on_joined(struct blocking_call *, int)
{
    work.has_joined = true;
    event_reader_start(&work.reader);
    if (work.options.mode == MODE_EVERY)
        schedule_start(&work.instance, work.options.period_ms);
    if (work.options.mode == MODE_ONCE) {
        once_start(&work.instance, on_batch_end);
        progress_start(&work.instance.job);
    }
}

static int run_prepare(struct blocking_call *)
{
    prepare_job(&work.instance, &work.options);
    return 0;
}

static void start_join(void)
{
    work.setup_call = (struct blocking_call){.run = run_join, .on_complete = on_joined};
    blocking_call_submit(&work.setup_call);
}

static void on_prepared(struct blocking_call *, int)
{
    work.watchdog.job_fd = work.instance.job.fd;
    work.watchdog.instance_path = work.instance.path;
    work.watchdog.session_timeout_ms = work.instance.session_timeout_ms;
    work.watchdog.on_started = start_join;
    watchdog_start(&work.watchdog);
}

/* Blocked signals also reach PID 1, for which the kernel discards those that have no handler. */
static int open_signal_fd(void)
{
    sigset_t handled_signals, stop_signals = get_stop_signals(),
                              forwarded = get_forwarded_signals();
    sigorset(&handled_signals, &stop_signals, &forwarded);
    sigaddset(&handled_signals, SIGCHLD);
    sigset_t blocked = handled_signals;
    sigaddset(&blocked, SIGPIPE);
    pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
    int signal_fd = signalfd(-1, &handled_signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signal_fd < 0)
        die("cannot wait for signals: %m");
    return signal_fd;
}

int work_command(int argc, char **argv)
{
    work_options_parse(&work.options, argc, argv);
    check_command_template(&work.options);
    item_input_reject_unused(&work.options);
    (void)atexit(raise_stop_signal);
    log_queue_start(LOG_TO_STDERR);
    size_t fd_limit = work.watchdog.fd_limit = workers_init();
    if (fd_limit <= RESERVED_FD_COUNT)
        die("the limit of %zu open files is too low for work; raise it above %d", fd_limit,
            RESERVED_FD_COUNT);
    work.scheduler = (struct scheduler){.options = &work.options,
                                        .instance = &work.instance,
                                        .max_claim_count = fd_limit - RESERVED_FD_COUNT,
                                        .on_fatal_error = stop_work};
    work.reader = (struct event_reader){
        .scheduler = &work.scheduler, .instance = &work.instance, .on_end = on_events_end};

    ev_io_init(&work.signal_watcher, on_signal, open_signal_fd(), EV_READ);
    ev_prepare_init(&work.prepare_watcher, on_loop_iteration);
    ev_init(&work.shutdown_timer, on_shutdown_timer);
    struct ev_loop *loop = event_loop_create();
    thread_pool_init(loop);
    ev_io_start(loop, &work.signal_watcher);
    ev_prepare_start(loop, &work.prepare_watcher);
    work.setup_call = (struct blocking_call){.run = run_prepare, .on_complete = on_prepared};
    blocking_call_submit(&work.setup_call);
    ev_run(loop, 0);
    return EXIT_INTERNAL_ERROR;
}
