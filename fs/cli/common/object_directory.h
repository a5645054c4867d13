/* A barrier's or job's directory, as a command uses it. Every call here can block in the mount.
 * Those that return an int give 0 or an errno, EINTR included. */
#pragma once

#include "recipes/base/buffer.h"

struct object_type {
    const char *name, *parent_name;
    /* A built-in file that only this type of directory has. */
    const char *marker_file;
};

struct object_directory {
    const struct object_type *type;
    /* `path` is absolute, and `name` points at its last component. */
    char *path;
    const char *name;
    int fd;
};

/* Opens the directory at `path`, and creates it if it is missing. Dies unless it is of that `type`.
 * Returns an errno only for EINTR, and for ENOENT if it was removed meanwhile. */
int object_directory_open(struct object_directory *directory, const struct object_type *type,
                          const char *path);
/* The same, but also returns EHOSTUNREACH, for a caller that waits for the end of an outage. */
int object_directory_try_open(struct object_directory *directory, const struct object_type *type,
                              const char *path);
void object_directory_close(struct object_directory *directory);

/* Reads the `status` file of the mount that contains the directory. */
int object_directory_read_mount(const struct object_directory *directory,
                                struct byte_buffer *status);
/* The caller's host name as other mounts show it, for the caller to free. */
char *object_directory_get_host(const struct object_directory *directory);
/* The default name of a member or an instance, which the caller frees: HOST-PID, followed by a
 * random suffix outside the initial PID namespace. Each call draws a new suffix. */
char *object_directory_create_default_name(const struct object_directory *directory);

/* Why a call on `file` has just failed with `error`, for the caller to free: the message in the
 * mount's `errors` file if there is one. A nullptr `file` is the directory itself. */
char *object_directory_get_error_message(const struct object_directory *directory, const char *file,
                                         int error);
/* Dies with "cannot ACTION TYPE NAME: MESSAGE". */
[[noreturn]] void object_directory_die(const struct object_directory *directory, const char *action,
                                       const char *file, int error);
