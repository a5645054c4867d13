#include "fs/cli/common/object_directory.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/common/duration.h"
#include "fs/cli/common/fields.h"
#include "fs/cli/common/file_io.h"
#include "recipes/base/names.h"

enum {
    /* An older line in `errors` is about some other call. */
    MAX_ERROR_AGE_S = 2,
};

/* PROC_PID_INIT_INO in the kernel's source. */
static const ino_t INITIAL_PID_NAMESPACE_INODE = 0xEFFFFFFC;

static int read_mount_file(const struct object_directory *directory, const char *file,
                           struct byte_buffer *content)
{
    const char *parent_slash =
        memrchr(directory->path, '/', (size_t)(directory->name - 1 - directory->path));
    if (!parent_slash)
        return ENOENT;
    AUTO_FREE char *path =
        xasprintf("%.*s/%s", (int)(parent_slash - directory->path), directory->path, file);
    return read_file(AT_FDCWD, path, content);
}

int object_directory_read_mount(const struct object_directory *directory,
                                struct byte_buffer *status)
{
    int error = read_mount_file(directory, "status", status);
    return error || field_equals(status, "kind", "mount") ? error : ENOENT;
}

char *object_directory_get_host(const struct object_directory *directory)
{
    char hostname[HOST_NAME_MAX + 1] = {};
    gethostname(hostname, sizeof hostname - 1);
    /* Containers that share a mount also share process ids, so each keeps its own name. */
    AUTO_BUFFER struct byte_buffer status = {};
    bool is_on_mount_host = !object_directory_read_mount(directory, &status) &&
                            field_equals(&status, "hostname", hostname);
    char *host = is_on_mount_host ? get_field_string(&status, "host") : nullptr;
    return host ? host : xstrdup(hostname);
}

/* Containers can have equal host names and equal process ids. */
char *object_directory_create_default_name(const struct object_directory *directory)
{
    AUTO_FREE char *host = object_directory_get_host(directory);
    struct stat pid_namespace;
    if (stat("/proc/self/ns/pid", &pid_namespace) == 0 &&
        pid_namespace.st_ino == INITIAL_PID_NAMESPACE_INODE)
        return xasprintf("%s-%d", host, getpid());
    return xasprintf("%s-%d-%08x", host, getpid(), arc4random());
}

/* Returns the mount's version, for the caller to free, or nullptr if it is this program's. */
static char *get_other_mount_version(const struct object_directory *directory)
{
    AUTO_BUFFER struct byte_buffer status = {};
    if (object_directory_read_mount(directory, &status) ||
        field_equals(&status, "version", COORDFS_VERSION))
        return nullptr;
    return get_field_string(&status, "version");
}

char *object_directory_get_error_message(const struct object_directory *directory, const char *file,
                                         int error)
{
    /* Another version may lack `file`. */
    AUTO_FREE char *mount_version = error == ENOENT ? get_other_mount_version(directory) : nullptr;
    if (mount_version)
        return xasprintf("the mount runs coordfs %s, and this is " COORDFS_VERSION
                         "; use one version for both",
                         mount_version);
    AUTO_FREE char *subject = xasprintf(" /%s/%s%s%s: ", directory->type->parent_name,
                                        directory->name, file ? "/" : "", file ? file : "");
    AUTO_BUFFER struct byte_buffer errors = {};
    char *message = nullptr;
    char *cursor = read_mount_file(directory, "errors", &errors) ? nullptr : errors.bytes;
    while (cursor) {
        struct tm timestamp = {};
        char *rest = strptime(strsep(&cursor, "\n"), "%Y-%m-%dT%H:%M:%SZ", &timestamp);
        if (rest && strncmp(rest, subject, strlen(subject)) == 0 &&
            time(nullptr) - timegm(&timestamp) <= MAX_ERROR_AGE_S)
            message = rest + strlen(subject);
    }
    if (message && *message)
        return xmemdup0(message, strlen(message) - (message[strlen(message) - 1] == '.'));
    if (error == EIDRM || error == ENOENT)
        return xasprintf("the %s was removed", directory->type->name);
    return xstrdup(describe_error(error));
}

void object_directory_die(const struct object_directory *directory, const char *action,
                          const char *file, int error)
{
    die("cannot %s %s %s: %s", action, directory->type->name, directory->name,
        object_directory_get_error_message(directory, file, error));
}

[[noreturn]] static void die_wrong_directory(const struct object_type *type, const char *path)
{
    die("%s is not a %s; give a path like MOUNT/%s/NAME, and check that coordfs is mounted there",
        path, type->name, type->parent_name);
}

static void set_path(struct object_directory *directory, char *path)
{
    directory->path = path;
    directory->name = strrchr(path, '/') + 1;
}

static bool is_retryable(int error)
{
    return error == EINTR || error == EHOSTUNREACH;
}

/* Creates nothing outside a mount: a plain directory would hide that the mount is missing. */
static int create_directory(struct object_directory *directory, const char *path)
{
    AUTO_FREE char *parent_copy = xstrdup(path), *name_copy = xstrdup(path);
    AUTO_FREE char *parent = realpath(dirname(parent_copy), nullptr);
    struct statfs filesystem = {};
    if ((!parent || statfs(parent, &filesystem) < 0) && errno != ENOENT)
        return errno;
    if (!parent || filesystem.f_type != FUSE_SUPER_MAGIC ||
        strcmp(strrchr(parent, '/') + 1, directory->type->parent_name) != 0)
        die_wrong_directory(directory->type, path);

    set_path(directory, xasprintf("%s/%s", parent, basename(name_copy)));
    int error = mkdir(directory->path, 0777) < 0 ? errno : 0;
    if (error && error != EEXIST && !is_retryable(error))
        object_directory_die(directory, "make", nullptr, error);
    return error == EEXIST ? 0 : error;
}

static int find_directory(struct object_directory *directory, const char *path)
{
    char *found = realpath(path, nullptr);
    if (found)
        set_path(directory, found);
    else if (errno != ENOENT)
        return errno;
    int error = found ? 0 : create_directory(directory, path);
    if (error)
        return error;
    directory->fd = open(directory->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return directory->fd < 0 ? errno : 0;
}

int object_directory_try_open(struct object_directory *directory, const struct object_type *type,
                              const char *path)
{
    *directory = (struct object_directory){.type = type, .name = path, .fd = -1};
    int error = find_directory(directory, path);
    if (error && !is_retryable(error) && error != ENOENT)
        die("cannot open %s: %s", path, describe_error(error));
    if (error)
        return error;

    int marker_fd = openat(directory->fd, type->marker_file, O_PATH | O_CLOEXEC);
    if (marker_fd >= 0) {
        close(marker_fd);
        return 0;
    }
    error = errno;
    if (!is_retryable(error) && (error != ENOENT || access(directory->path, F_OK) == 0))
        die_wrong_directory(type, path);
    return error;
}

int object_directory_open(struct object_directory *directory, const struct object_type *type,
                          const char *path)
{
    int error = object_directory_try_open(directory, type, path);
    if (error == EHOSTUNREACH)
        die("cannot open %s: %s", path, describe_error(error));
    return error;
}

void object_directory_close(struct object_directory *directory)
{
    if (directory->fd >= 0)
        close(directory->fd);
    free(directory->path);
    *directory = (struct object_directory){.fd = -1};
}
