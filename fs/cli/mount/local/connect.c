#include "fs/cli/mount/local/connect.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/common/duration.h"
#include "fs/cli/common/file_io.h"
#include "fs/cli/common/log_queue.h"
#include "fs/cli/common/thread.h"
#include "fs/cli/mount/local/recovery.h"
#include "fs/cli/mount/local/supervisor.h"
#include "recipes/base/buffer.h"
#include "recipes/base/fields.h"

enum {
    SUPERVISOR_RESTART_INTERVAL_MS = 1000,
};

/* Descriptors of the state directory and of its LOCAL_SERVER_LOCK. Never closed. */
static struct {
    int directory, server_lock_fd;
} monitor;

static bool is_absolute(const char *path)
{
    return path && path[0] == '/';
}

static char *get_state_directory(void)
{
    const char *state = getenv("XDG_STATE_HOME");
    if (is_absolute(state))
        return xasprintf("%s/coordfs", state);
    const char *home = getenv("HOME");
    if (!is_absolute(home)) {
        const struct passwd *user = getpwuid(geteuid());
        home = user ? user->pw_dir : nullptr;
    }
    if (!is_absolute(home))
        die("there is no home directory for the local server's data; set XDG_STATE_HOME");
    return xasprintf("%s/.local/state/coordfs", home);
}

static void create_directories(const char *path)
{
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *prefix = xmemdup0(path, (size_t)(end - path));
        if (mkdir(prefix, 0700) != 0 && errno != EEXIST)
            die("cannot create %s for the local server: %m; set XDG_STATE_HOME to a directory that "
                "you can write to",
                prefix);
    }
}

static void enter_private_directory(const char *path)
{
    struct stat file_stat;
    if (chdir(path) != 0 || stat(".", &file_stat) != 0)
        die("cannot use %s for the local server: %m; set XDG_STATE_HOME to another directory",
            path);
    if (file_stat.st_uid != geteuid())
        die("%s belongs to another user; set XDG_STATE_HOME to a directory of your own", path);
    if ((file_stat.st_mode & 077) && chmod(".", 0700) != 0)
        die("cannot make %s private: %m; set XDG_STATE_HOME to another directory", path);
}

/* The supervisor outlives this mount, so it is no child of it and shares no session, descriptor,
 * signal mask or command line with it. Returns 0 or an errno. */
static int spawn_supervisor(int directory, int response)
{
    pid_t child = fork();
    if (child < 0)
        return errno;
    if (child > 0) {
        waitpid(child, nullptr, 0);
        return 0;
    }
    setsid();
    if (fchdir(directory) == 0 && fork() == 0) {
        int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
        if (null_fd < 0)
            _exit(EXIT_INTERNAL_ERROR);
        dup2(null_fd, STDIN_FILENO);
        dup2(null_fd, STDOUT_FILENO);
        dup2(response, STDERR_FILENO);
        closefrom(STDERR_FILENO + 1);
        sigset_t no_signals;
        sigemptyset(&no_signals);
        sigprocmask(SIG_SETMASK, &no_signals, nullptr);
        execl("/proc/self/exe", "coordfs", "mount", LOCAL_SUPERVISOR_OPTION, (char *)nullptr);
    }
    _exit(0);
}

/* Returns nullptr and sets `*port`, or returns an error message for the caller to free. */
static char *query_supervisor(int directory, uint16_t *port)
{
    int pipe_fds[2];
    if (pipe2(pipe_fds, O_CLOEXEC) != 0)
        return xasprintf("cannot make a pipe: %m");
    int error = spawn_supervisor(directory, pipe_fds[1]);
    close(pipe_fds[1]);
    AUTO_BUFFER struct byte_buffer response = {};
    if (!error)
        error = read_all(pipe_fds[0], &response);
    close(pipe_fds[0]);

    if (error)
        return xasprintf("cannot start the local server: %s", strerror(error));
    if (!response.length)
        return xasprintf("the local server's supervisor exited without a response; try again");
    uint64_t number;
    if (parse_decimal(response.bytes, &number)) {
        *port = (uint16_t)number;
        return nullptr;
    }
    const char *message = response.bytes;
    if (strncmp(message, LOG_LINE_PREFIX, strlen(LOG_LINE_PREFIX)) == 0)
        message += strlen(LOG_LINE_PREFIX);
    return xmemdup0(message, strcspn(message, "\n"));
}

struct local_server local_server_join(void)
{
    AUTO_FREE char *directory = get_state_directory();
    create_directories(directory);
    enter_private_directory(directory);
    /* Never closed. This waits while a supervisor is stopping its server. */
    if (flock(local_lock_open(LOCAL_MOUNTS_LOCK), LOCK_SH) != 0)
        die("cannot lock %s/" LOCAL_MOUNTS_LOCK ": %m", directory);
    monitor.directory = open(".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    monitor.server_lock_fd = local_lock_open(LOCAL_SERVER_LOCK);
    uint16_t port = 0;
    AUTO_FREE char *failure = query_supervisor(monitor.directory, &port);
    if (failure)
        die("%s", failure);
    return (struct local_server){port, xasprintf("%s/" LOCAL_SECRET, directory)};
}

static void *monitor_supervisor(void *)
{
    /* The lock is free only while neither a supervisor nor a server is running. */
    for (bool was_failing = false; flock(monitor.server_lock_fd, LOCK_SH) == 0;
         sleep_ms(SUPERVISOR_RESTART_INTERVAL_MS)) {
        flock(monitor.server_lock_fd, LOCK_UN);
        uint16_t port;
        AUTO_FREE char *failure = query_supervisor(monitor.directory, &port);
        if (failure && !was_failing)
            print_error("%s", failure);
        was_failing = failure != nullptr;
    }
    return nullptr;
}

void local_server_monitor(void)
{
    int error = start_background_thread(monitor_supervisor);
    if (error)
        print_error("cannot monitor the local server: %s; if coordfs-local is killed, run 'coordfs "
                    "mount local' to restart it",
                    strerror(error));
}

char *local_server_diagnose(void)
{
    AUTO_FREE char *directory = get_state_directory();
    return local_describe_full_disk(directory);
}
