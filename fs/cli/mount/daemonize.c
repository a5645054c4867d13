#include "fs/cli/mount/daemonize.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <syslog.h>
#include <unistd.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/common/log_queue.h"
#include "recipes/base/names.h"

static bool is_detached;
static int parent_pipe_fd;
/* -1 unless output is being buffered. */
static int saved_stderr_fd = -1;
static struct buffered_log_line {
    int priority;
    char *message;
} *buffered_lines;
static size_t buffered_line_count;

/* With _exit(), as all that the parent has allocated now belongs to the child. */
[[noreturn]] static void wait_for_child(pid_t child, int child_pipe_fd)
{
    char byte;
    if (read(child_pipe_fd, &byte, 1) == 1)
        _exit(0);
    int status = 0;
    waitpid(child, &status, 0);
    if (WIFEXITED(status) && WEXITSTATUS(status) != 0)
        _exit(WEXITSTATUS(status));
    print_error("the daemon ended before the mount was in place: %s",
                WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it received a stop signal");
    _exit(get_failure_status());
}

void daemon_detach(void)
{
    int pipe_fds[2];
    if (pipe2(pipe_fds, O_CLOEXEC) != 0)
        die("cannot make a pipe: %m");
    pid_t child = fork();
    if (child < 0)
        die("cannot start the daemon: %m");
    if (child > 0) {
        close(pipe_fds[1]);
        wait_for_child(child, pipe_fds[0]);
    }
    close(pipe_fds[0]);
    parent_pipe_fd = pipe_fds[1];
    is_detached = true;
    /* A command that was interrupted must not leave a mount to appear later. */
    prctl(PR_SET_PDEATHSIG, SIGTERM);
}

static void detach_from_parent(void)
{
    prctl(PR_SET_PDEATHSIG, 0);
    setsid();
    int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; null_fd >= 0 && fd <= STDERR_FILENO; fd++)
        dup2(null_fd, fd);
    close(null_fd);
    if (write(parent_pipe_fd, "", 1) != 1)
        kill(getpid(), SIGTERM);
    close(parent_pipe_fd);
}

/* sd_notify(3), whose library would slow the start of every command. */
static void notify_systemd(const char *state)
{
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = path ? strlen(path) : 0;
    if (!length || length > sizeof address.sun_path)
        return;
    memcpy(address.sun_path, path, length);
    if (path[0] == '@')
        address.sun_path[0] = '\0';
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return;
    sendto(fd, state, strlen(state), MSG_NOSIGNAL, (struct sockaddr *)&address,
           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length));
    close(fd);
}

void daemon_buffer_output(void)
{
    int memory_fd = memfd_create("stderr", MFD_CLOEXEC);
    saved_stderr_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    if (memory_fd < 0 || saved_stderr_fd < 0)
        die("cannot redirect standard error: %m");
    dup2(memory_fd, STDERR_FILENO);
    close(memory_fd);
}

/* Returns the first line that was written, for the caller to free. */
static char *restore_stderr(void)
{
    char written[512] = {};
    if (saved_stderr_fd >= 0) {
        if (pread(STDERR_FILENO, written, sizeof written - 1, 0) < 0)
            written[0] = '\0';
        dup2(saved_stderr_fd, STDERR_FILENO);
        close(saved_stderr_fd);
        saved_stderr_fd = -1;
    }
    return xmemdup0(written, strcspn(written, "\n"));
}

void daemon_ready(const char *warning)
{
    if (warning)
        daemon_log(LOG_WARNING, warning);
    free(restore_stderr());
    if (warning && is_detached)
        print_error("%s", warning);
    log_queue_start(is_detached ? LOG_TO_SYSLOG : LOG_TO_STDERR);
    if (is_detached)
        detach_from_parent();
    for (size_t i = 0; i < buffered_line_count; i++) {
        daemon_log(buffered_lines[i].priority, buffered_lines[i].message);
        free(buffered_lines[i].message);
    }
    free(buffered_lines);
    if (!is_detached)
        notify_systemd("READY=1");
}

void daemon_failed(const char *message)
{
    AUTO_FREE char *reason = restore_stderr();
    /* SIGTERM is blocked by now, so a blocked write would make the process ignore it. */
    log_queue_start(LOG_TO_STDERR);
    print_error(*reason ? "%s (%s)" : "%s%s", message, reason);
}

void daemon_log(int priority, const char *message)
{
    if (saved_stderr_fd >= 0) {
        buffered_lines = array_grow(buffered_lines, buffered_line_count, sizeof *buffered_lines);
        buffered_lines[buffered_line_count++] =
            (struct buffered_log_line){priority, xstrdup(message)};
    } else {
        AUTO_BUFFER struct byte_buffer line = {};
        buffer_append_escaped(&line, message, strlen(message));
        log_queue_add_line(priority, buffer_get_string(&line));
    }
}
