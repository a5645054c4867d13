#include "fs/cli/process/subreaper.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fs/cli/common/duration.h"
#include "fs/cli/process/helper.h"
#include "fs/cli/process/kill_retry.h"
#include "fs/cli/process/signals.h"

/* When the parent has exited: the time between SIGTERM and SIGKILL for a foreground command. */
constexpr int64_t ORPHAN_GRACE_MS = 1000;
/* The same for a background command: the time that the watchdog has to kill all trees with one
 * process table, before each of possibly thousands of supervisors reads its own. */
constexpr int64_t ORPHAN_SCAN_DELAY_MS = 500;

static struct {
    struct control_block *control;
    enum supervisor_mode mode;
    pid_t parent_pid;
} self;

void subreaper_signal_descendants(const struct control_block *control, pid_t supervisor_pid,
                                  struct process_table *table, int signal)
{
    if (table->count) {
        process_table_signal_descendants(table, supervisor_pid, signal);
        return;
    }
    pid_t pid = control->command_pid;
    if (pid && kill(-pid, signal) < 0 && control->state < COMMAND_EXITED)
        kill(pid, signal);
}

static void report_state(enum command_state state)
{
    self.control->state = state;
    kill(self.parent_pid, SIGCHLD);
}

static int prepare_command(const void *context)
{
    struct control_block *control = self.control;
    if (self.mode == SUPERVISOR_BACKGROUND && setpgid(0, 0) < 0)
        return errno;
    control->command_pid = getpid();
    if (control->is_cancelled)
        return ECANCELED;
    return control->options.prepare ? control->options.prepare(context) : 0;
}

static void start_command(void)
{
    struct spawn_options options = self.control->options;
    options.prepare = prepare_command;
    pid_t pid;
    self.control->start_error = spawn_child(&options, &pid);
    if (self.control->start_error) {
        report_state(COMMAND_TREE_EMPTY);
        return;
    }
    self.control->state = COMMAND_RUNNING;
    /* The command stays in the parent's process group, and this process must survive a SIGKILL to
     * that group. In the same session, it would keep the group from counting as orphaned. */
    if (self.mode == SUPERVISOR_FOREGROUND)
        setsid();
}

/* Returns true if no descendant remains. */
static bool reap_children(void)
{
    struct control_block *control = self.control;
    enum command_state previous = control->state, state = previous;
    if (state != COMMAND_RUNNING && state != COMMAND_EXITED)
        return true;
    int wait_status;
    pid_t pid;
    while ((pid = waitpid(-1, &wait_status, WNOHANG | __WALL)) > 0) {
        if (pid == control->command_pid && state == COMMAND_RUNNING) {
            control->wait_status = wait_status;
            state = COMMAND_EXITED;
        }
    }
    if (pid < 0)
        state = COMMAND_TREE_EMPTY;
    if (state != previous)
        report_state(state);
    return state == COMMAND_TREE_EMPTY;
}

/* Returns true if no descendant remains after at most `timeout_ms`. */
static bool wait_for_descendants(int64_t timeout_ms)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    int64_t deadline_ms = get_clock_ms(CLOCK_MONOTONIC) + timeout_ms;
    while (!reap_children()) {
        int64_t remaining_ms = deadline_ms - get_clock_ms(CLOCK_MONOTONIC);
        if (remaining_ms <= 0)
            return false;
        struct timespec timeout = timespec_from_ms(remaining_ms);
        sigtimedwait(&signals, nullptr, &timeout);
    }
    return true;
}

static void stop_descendants(int signal)
{
    struct process_table table;
    (void)process_table_read(&table);
    subreaper_signal_descendants(self.control, getpid(), &table, signal);
    subreaper_signal_descendants(self.control, getpid(), &table, SIGCONT);
    process_table_free(&table);
}

static void stop_orphaned_tree(void)
{
    if (reap_children())
        return;
    bool is_foreground = self.mode == SUPERVISOR_FOREGROUND;
    if (is_foreground)
        stop_descendants(SIGTERM);
    else if (self.control->state == COMMAND_RUNNING)
        kill(-self.control->command_pid, SIGKILL);
    int64_t delay_ms = is_foreground ? ORPHAN_GRACE_MS : ORPHAN_SCAN_DELAY_MS;
    for (unsigned kill_count = 1; !wait_for_descendants(delay_ms); kill_count++) {
        stop_descendants(SIGKILL);
        delay_ms = get_kill_retry_delay_ms(kill_count);
    }
}

/* With setsid(), the scheduler's autogroups would make the parent's nice value ineffective.
 * TIOCNOTTY affects only the caller and its future children, since it is not a session leader. */
static void detach_from_terminal(void)
{
    setpgid(0, 0);
    int terminal_fd = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (terminal_fd >= 0) {
        ioctl(terminal_fd, TIOCNOTTY);
        close(terminal_fd);
    }
}

void subreaper_run(struct control_block *control, enum supervisor_mode mode, pid_t parent_pid)
{
    self.control = control;
    self.mode = mode;
    self.parent_pid = parent_pid;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (mode == SUPERVISOR_BACKGROUND)
        detach_from_terminal();
    sigset_t signals = get_stop_signals();
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, HELPER_WAKE_SIGNAL);
    while (!helper_is_orphaned()) {
        if (control->state == COMMAND_REQUESTED)
            start_command();
        else
            reap_children();
        /* `kill $PPID` in a command is meant for the parent. */
        siginfo_t received;
        if (is_stop_signal(sigwaitinfo(&signals, &received)) && received.si_code == SI_USER &&
            !helper_is_orphaned())
            kill(parent_pid, received.si_signo);
    }
    stop_orphaned_tree();
    _exit(0);
}
