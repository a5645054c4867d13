#include "fs/cli/mount/mount_point.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <mntent.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/common/duration.h"
#include "recipes/base/buffer.h"

enum {
    PROBE_TIMEOUT_S = 2,
    FORCED_UNMOUNT_GRACE_MS = 200,
};

enum mount_state {
    MOUNT_ABSENT,
    MOUNT_STALE,
    MOUNT_LIVE,
    MOUNT_UNRESPONSIVE
};

/* Unlike stat() and realpath(), this sends no request to a daemon that may be dead or frozen. */
static int open_path_fd(const char *directory)
{
    return open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

bool is_directory(const char *path)
{
    int fd = open_path_fd(path);
    return fd >= 0 && close(fd) == 0;
}

[[noreturn]] static void die_unusable_directory(const char *directory)
{
    die("cannot mount on %s: %m; choose a directory that you own", directory);
}

static char *resolve_directory(const char *directory)
{
    int fd = open_path_fd(directory);
    if (fd < 0 && errno == ENOENT)
        die("the mount point %s does not exist; create it with mkdir", directory);
    if (fd < 0)
        die_unusable_directory(directory);

    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
    char target[PATH_MAX];
    ssize_t length = readlink(link, target, sizeof target);
    if (length < 0)
        die("cannot read %s: %m; mount /proc first", link);
    close(fd);
    return xmemdup0(target, (size_t)length);
}

static bool is_listed_as_coordfs(const char *path)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (!table)
        die("cannot read the mount table: %m");
    bool is_listed = false;
    /* Room for a source and a path that are all escapes. */
    char line[8 * PATH_MAX];
    for (struct mntent entry; getmntent_r(table, &entry, line, sizeof line);)
        if (strcmp(entry.mnt_dir, path) == 0)
            is_listed = strcmp(entry.mnt_type, "fuse.coordfs") == 0;
    endmntent(table);
    return is_listed;
}

static enum mount_state probe_mount(const char *path)
{
    struct statfs file_stat;
    if (statfs(path, &file_stat) != 0)
        return errno == ENOTCONN || errno == ECONNABORTED ? MOUNT_STALE : MOUNT_LIVE;
    /* The table also lists mounts that a later one, higher up, has hidden. */
    return file_stat.f_type == FUSE_SUPER_MAGIC ? MOUNT_LIVE : MOUNT_ABSENT;
}

/* -1 unless the child exited. */
static int wait_for_exit_status(pid_t child)
{
    int status;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static enum mount_state get_mount_state(const char *path)
{
    if (!is_listed_as_coordfs(path))
        return MOUNT_ABSENT;
    /* Only a fatal signal ends a call to a frozen daemon, so a child makes the call. */
    pid_t child = fork();
    if (child < 0)
        die("cannot start a process: %m");
    if (child == 0) {
        alarm(PROBE_TIMEOUT_S);
        _exit((int)probe_mount(path));
    }
    int status = wait_for_exit_status(child);
    return status < 0 ? MOUNT_UNRESPONSIVE : (enum mount_state)status;
}

/* Returns its exit status, or -1 if it could not be run. */
static int run_fusermount(const char *option, const char *path)
{
    char *arguments[] = {"fusermount3", (char *)option, (char *)path, nullptr};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child;
    int error = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error ? -1 : wait_for_exit_status(child);
}

/* Lazily, since shells and workers may still have their directory or a file in it. */
static void unmount_stale(const char *path)
{
    if (umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) != 0 && run_fusermount("-uqz", path) != 0)
        die("%s has a stale mount that this user cannot remove; run 'umount -l' on it as root",
            path);
}

static void ensure_unmounted(const char *path)
{
    enum mount_state state;
    while ((state = get_mount_state(path)) == MOUNT_STALE)
        unmount_stale(path);
    if (state == MOUNT_LIVE)
        die("%s is already a coordfs mount; use it, or unmount it with 'fusermount3 -u'", path);
    if (state == MOUNT_UNRESPONSIVE)
        die("%s is already a coordfs mount, whose daemon does not answer; resume or kill it", path);
}

/* A mount there would hide barriers or jobs from the programs that use the outer one. */
static void reject_nested_mount(const char *path)
{
    AUTO_FREE char *outer = xstrdup(path);
    for (char *slash; (slash = strrchr(outer + 1, '/'));) {
        *slash = '\0';
        if (get_mount_state(outer) != MOUNT_ABSENT)
            die("%s is inside the coordfs mount %s; use that one, or choose another directory",
                path, outer);
    }
}

static bool needs_fusermount(void)
{
    return geteuid() != 0 && prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_IS_SET, CAP_SYS_ADMIN, 0, 0) != 1;
}

/* Applies the checks of fusermount3 in advance, so that the error message can give a remedy. Sets
 * errno. */
static bool fusermount_accepts(const char *path)
{
    struct stat file_stat;
    if (access(path, W_OK) != 0 || stat(path, &file_stat) != 0)
        return false;
    errno = EPERM;
    return !(file_stat.st_mode & S_ISVTX) || file_stat.st_uid == getuid();
}

struct mount_point mount_point_claim(const char *directory)
{
    char *path = resolve_directory(directory);
    reject_nested_mount(path);
    ensure_unmounted(path);
    int lock_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock_fd < 0 || (needs_fusermount() && !fusermount_accepts(path)))
        die_unusable_directory(path);
    if (flock(lock_fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        die("%s is already being mounted on, or is locked; wait for that to end", path);
    /* Another `coordfs mount` may have finished before the lock was taken. */
    ensure_unmounted(path);
    return (struct mount_point){.path = path, .lock_fd = lock_fd};
}

void mount_point_unlock(const struct mount_point *point)
{
    flock(point->lock_fd, LOCK_UN);
}

bool mount_point_is_stale(const struct mount_point *point)
{
    if (!is_listed_as_coordfs(point->path))
        return false;
    /* `umount -f` aborts the connection before it unmounts, and a probe would make it fail. */
    sleep_ms(FORCED_UNMOUNT_GRACE_MS);
    return get_mount_state(point->path) == MOUNT_STALE;
}

void mount_point_remove_stale(const struct mount_point *point)
{
    /* Unmounting is by path, so a successor must not mount between the probe and the unmount. */
    if (flock(point->lock_fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return;
    if (get_mount_state(point->path) == MOUNT_STALE)
        unmount_stale(point->path);
    mount_point_unlock(point);
}

static const char *get_device_hint(int error)
{
    switch (error) {
    case EACCES:
        return "have root run 'chmod 666 /dev/fuse', which is its usual mode";
    case EPERM:
        return "start the container with '--device /dev/fuse'";
    default:
        return "run 'modprobe fuse' as root, or start the container with '--device /dev/fuse'";
    }
}

void require_fuse(void)
{
    int device_fd = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    if (device_fd < 0)
        die("FUSE is not usable, as /dev/fuse cannot be opened: %m; %s", get_device_hint(errno));
    close(device_fd);

    /* If CAP_SYS_ADMIN is outside the bounding set, not even a set-user-ID fusermount3 gets it. */
    if (prctl(PR_CAPBSET_READ, CAP_SYS_ADMIN) == 0)
        die("FUSE is not usable without CAP_SYS_ADMIN; start the container with '--cap-add "
            "SYS_ADMIN', or share a mount of the host's with it");
    if (!needs_fusermount())
        return;
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
        die("FUSE is not usable, as no_new_privs takes away the rights of fusermount3; turn off "
            "NoNewPrivileges= or no-new-privileges, or mount as root with -o allow_other");
    if (run_fusermount("--version", nullptr) < 0)
        die("FUSE is not usable without fusermount3; install it with 'apt install fuse3'");
}
