#include "fs/cli/run/command.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/common/duration.h"
#include "fs/cli/process/kill_retry.h"
#include "fs/cli/process/signals.h"
#include "fs/cli/process/supervisor.h"
#include "fs/cli/run/interrupt.h"

constexpr int64_t STOP_GRACE_MS = 10000;

static struct {
    /* Guards changes of `supervisor` against the thread that forwards signals. */
    pthread_mutex_t mutex;
    struct supervisor *supervisor;
    int sigchld_fd;
    int stop_signal, terminal_signal;
} command = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static bool forward_signal(int signal)
{
    pthread_mutex_lock(&command.mutex);
    pid_t pid = command.supervisor ? supervisor_get_command_pid(command.supervisor) : 0;
    if (pid)
        kill(pid, signal);
    pthread_mutex_unlock(&command.mutex);
    return pid != 0;
}

int command_start(char *const *argv, char *const *extra_environment)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    command.sigchld_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (command.sigchld_fd < 0)
        return errno;
    supervisors_init(SUPERVISOR_FOREGROUND);
    set_signal_forwarder(forward_signal);
    pthread_mutex_lock(&command.mutex);
    command.supervisor =
        supervisor_start(&(struct spawn_options){.argv = argv, .environment = extra_environment});
    int error = command.supervisor ? 0 : errno;
    pthread_mutex_unlock(&command.mutex);
    return error;
}

static void release_supervisor(void)
{
    pthread_mutex_lock(&command.mutex);
    supervisor_release(command.supervisor);
    command.supervisor = nullptr;
    pthread_mutex_unlock(&command.mutex);
    close(command.sigchld_fd);
}

/* Waits for SIGCHLD, an interruption or `watched_fd`. Returns true if `watched_fd` is readable. */
static bool wait_for_event(int watched_fd, int64_t timeout_ms)
{
    struct pollfd poll_fds[] = {{watched_fd, POLLIN, 0}, {command.sigchld_fd, POLLIN, 0}};
    poll(poll_fds, COUNT_OF(poll_fds), (int)timeout_ms);
    struct signalfd_siginfo received;
    if (read(command.sigchld_fd, &received, sizeof received) > 0)
        supervisors_reap(nullptr);
    return poll_fds[0].revents != 0;
}

static void signal_tree(int signal)
{
    supervisor_cancel_start(command.supervisor);
    struct process_table table;
    (void)process_table_read(&table);
    supervisor_signal_tree(command.supervisor, &table, signal);
    supervisor_signal_tree(command.supervisor, &table, SIGCONT);
    process_table_free(&table);
}

static bool is_tree_empty(void)
{
    return supervisor_get_status(command.supervisor).is_tree_empty;
}

/* Returns early after `timeout_ms`, or on a further stop signal. */
static void wait_for_empty_tree(int64_t timeout_ms)
{
    int64_t deadline_ms = get_clock_ms(CLOCK_MONOTONIC) + timeout_ms;
    while (!is_tree_empty() && timeout_ms > 0) {
        wait_for_event(-1, timeout_ms);
        /* A repeated signal from a process means nothing: timeout(1) sends each one twice. */
        struct interruption interruption = consume_interruption();
        if (interruption.is_from_terminal ||
            (interruption.signal && interruption.signal != command.stop_signal))
            return;
        timeout_ms = deadline_ms - get_clock_ms(CLOCK_MONOTONIC);
    }
}

void command_stop(void)
{
    if (!is_tree_empty() && command.stop_signal != SIGTERM)
        signal_tree(SIGTERM);
    wait_for_empty_tree(STOP_GRACE_MS);
    for (unsigned kill_count = 1; !is_tree_empty() && kill_count <= UNRESPONSIVE_KILL_COUNT;
         kill_count++) {
        signal_tree(SIGKILL);
        wait_for_empty_tree(get_kill_retry_delay_ms(kill_count));
    }
    /* The supervisor goes on trying after this process has exited. */
    if (is_tree_empty())
        release_supervisor();
    else
        report_unresponsive_process();
}

static void handle_interruption(void)
{
    struct interruption interruption = consume_interruption();
    if (!is_stop_signal(interruption.signal))
        return;
    /* COMMAND has received a signal from the terminal too, and decides what it means. */
    if (interruption.is_from_terminal && interruption.signal != SIGHUP) {
        command.terminal_signal = interruption.signal;
    } else {
        command.stop_signal = interruption.signal;
        signal_tree(interruption.signal);
    }
}

/* Returns the stop signal that ended COMMAND, or 0. */
static int get_ending_signal(int wait_status)
{
    int signal = exit_status_from_wait_status(wait_status) - EXIT_SIGNALLED;
    bool was_received = WIFSIGNALED(wait_status) || signal == command.terminal_signal;
    return is_stop_signal(signal) && was_received ? signal : 0;
}

/* SIGKILL is also the status of a command whose supervisor was killed. */
static bool was_killed_externally(int wait_status)
{
    sigset_t signals = get_forwarded_signals();
    sigaddset(&signals, SIGKILL);
    return WIFSIGNALED(wait_status) && sigismember(&signals, WTERMSIG(wait_status)) == 1;
}

bool command_wait(int watched_fd, struct command_result *result)
{
    struct command_status status;
    while (!(status = supervisor_get_status(command.supervisor)).has_exited) {
        bool is_readable = wait_for_event(watched_fd, -1);
        handle_interruption();
        if (is_readable && !supervisor_get_status(command.supervisor).has_exited)
            return false;
    }
    handle_interruption();
    bool was_cancelled = status.start_error == ECANCELED;
    *result = (struct command_result){.start_error = was_cancelled ? 0 : status.start_error,
                                      .wait_status = status.wait_status,
                                      .stop_signal = command.stop_signal};
    int ending_signal = get_ending_signal(status.wait_status);
    if (command.stop_signal || ending_signal || was_killed_externally(status.wait_status))
        command_stop();
    else
        release_supervisor();
    if (ending_signal)
        record_stop_signal(ending_signal);
    return true;
}
