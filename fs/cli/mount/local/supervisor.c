#include "fs/cli/mount/local/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/common/duration.h"
#include "fs/cli/mount/local/recovery.h"
#include "fs/cli/mount/local/server.h"
#include "recipes/base/buffer.h"
#include "recipes/store/zookeeper/restrict_acl.h"

/* Renamed to LOCAL_SECRET once the server's ACLs are restricted. Until then no mount has used the
 * data. */
#define NEW_SECRET "secret.new"

enum {
    START_TIMEOUT_S = 60,
    POLL_INTERVAL_MS = 5
};

struct supervisor {
    char *directory;
    int server_lock_fd;
    /* 0 while the server is another supervisor's. */
    pid_t server;
    /* nullptr unless the data is new. */
    char *new_credentials;
};

static bool file_exists(const char *name)
{
    return access(name, F_OK) == 0;
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
    return remove(path);
}

static void begin_new_data(struct supervisor *supervisor)
{
    if (file_exists(LOCAL_DATA) && !file_exists(NEW_SECRET))
        die("the local server's secret, %s/" LOCAL_SECRET ", is gone; restore it, or remove that "
            "directory to start with no data",
            supervisor->directory);
    if (file_exists(LOCAL_DATA) && nftw(LOCAL_DATA, remove_entry, 4, FTW_DEPTH | FTW_PHYS) != 0)
        die("cannot remove the incomplete %s/" LOCAL_DATA ": %m", supervisor->directory);

    uint64_t random[2];
    arc4random_buf(random, sizeof random);
    supervisor->new_credentials =
        xasprintf("coordfs:%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    int fd = open(NEW_SECRET, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0 || dprintf(fd, "%s\n", supervisor->new_credentials) < 0 || fsync(fd) != 0)
        die("cannot write %s/" NEW_SECRET ": %m", supervisor->directory);
    close(fd);
}

static void finish_new_data(struct supervisor *supervisor, uint16_t port)
{
    struct error error = zookeeper_restrict_builtin_acls(port, supervisor->new_credentials);
    if (error.code)
        die("cannot make the new local server private: %s; try again", error.message);
    int directory = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0 || rename(NEW_SECRET, LOCAL_SECRET) != 0 || fsync(directory) != 0)
        die("cannot write %s/" LOCAL_SECRET ": %m", supervisor->directory);
    close(directory);
}

static void start_server(struct supervisor *supervisor)
{
    local_server_require();
    /* A secret whose data was removed would belong to a server whose ACLs were never restricted. */
    if (!file_exists(LOCAL_DATA))
        unlink(LOCAL_SECRET);
    if (!file_exists(LOCAL_SECRET))
        begin_new_data(supervisor);
    local_server_configure();
    supervisor->server = local_server_start(supervisor->server_lock_fd);
}

static bool reap_if_exited(pid_t server)
{
    return waitpid(server, nullptr, WNOHANG) == server;
}

[[noreturn]] static void die_start_failed(const struct supervisor *supervisor)
{
    /* On a full disk, the server cannot write its log either. */
    const char *full_disk = local_describe_full_disk(supervisor->directory);
    if (full_disk)
        die("%s", full_disk);
    die("the local server failed to start; %s/" LOCAL_LOG " says why", supervisor->directory);
}

/* The lock is tried each time, since its holder may be a server that is dying. */
static uint16_t wait_for_server(struct supervisor *supervisor)
{
    int64_t deadline_ms = get_clock_ms(CLOCK_MONOTONIC) + START_TIMEOUT_S * 1000;
    for (; get_clock_ms(CLOCK_MONOTONIC) < deadline_ms; sleep_ms(POLL_INTERVAL_MS)) {
        if (!supervisor->server && flock(supervisor->server_lock_fd, LOCK_EX | LOCK_NB) == 0)
            start_server(supervisor);
        if (supervisor->server && reap_if_exited(supervisor->server))
            die_start_failed(supervisor);
        uint16_t port = local_server_get_port();
        if ((supervisor->server || file_exists(LOCAL_SECRET)) && local_server_is_ready(port))
            return port;
    }
    if (supervisor->server)
        die("the local server did not answer within %d s; see %s/" LOCAL_LOG, START_TIMEOUT_S,
            supervisor->directory);
    die("the local server in %s does not answer here; if another host or container shares that "
        "directory, set XDG_STATE_HOME to another",
        supervisor->directory);
}

static void on_tick(int)
{
}

static void supervise_server(struct supervisor *supervisor, int mounts_lock_fd)
{
    /* Each tick interrupts the wait, so a server that died is restarted, once a second at most. */
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick}, nullptr);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_interval = {1, 0}, .it_value = {1, 0}}, nullptr);
    while (flock(mounts_lock_fd, LOCK_EX) != 0 && errno == EINTR)
        if (reap_if_exited(supervisor->server))
            supervisor->server = local_server_start(supervisor->server_lock_fd);

    /* The server has no orderly stop: what it acknowledged is already on disk. */
    kill(supervisor->server, SIGKILL);
    while (waitpid(supervisor->server, nullptr, 0) < 0 && errno == EINTR)
        continue;
    /* Before mounts.lock, so that the next mount finds it free. */
    close(supervisor->server_lock_fd);
}

int local_supervisor_main(void)
{
    prctl(PR_SET_NAME, "coordfs-local");
    umask(077);
    /* The mount that started this process may have exited before the port is written. */
    (void)signal(SIGPIPE, SIG_IGN);

    struct supervisor supervisor = {.directory = get_current_dir_name(),
                                    .server_lock_fd = local_lock_open(LOCAL_SERVER_LOCK)};
    int mounts_lock_fd = local_lock_open(LOCAL_MOUNTS_LOCK);
    int start_lock_fd = local_lock_open("start.lock");
    flock(start_lock_fd, LOCK_EX);
    uint16_t port = wait_for_server(&supervisor);
    if (supervisor.new_credentials)
        finish_new_data(&supervisor, port);
    close(start_lock_fd);

    dprintf(STDERR_FILENO, "%u", port);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    if (supervisor.server)
        supervise_server(&supervisor, mounts_lock_fd);
    free(supervisor.directory);
    free(supervisor.new_credentials);
    return 0;
}

int local_lock_open(const char *name)
{
    int fd = open(name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        die("cannot open %s/%s: %m", get_current_dir_name(), name);
    return fd;
}
