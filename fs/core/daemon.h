/* The configuration and global state of the one mount that this process serves. */
#pragma once

#include <sys/types.h>
#include <time.h>

#include "recipes/runtime/runtime.h"
#include "recipes/store/zookeeper/driver.h"

struct serve_config {
    /* serve() sets the callbacks in it. */
    struct zookeeper_config zookeeper;
    /* The source as the user wrote it, for `status`. */
    const char *source;
    const char *host;
    /* Absolute. */
    const char *mountpoint;
    /* Comma-separated and escaped, for libfuse: fsname, subtype, allow_other, ro and the like. */
    const char *fuse_options;
    /* Whether `fuse_options` admit other users, and whether they forbid changes. */
    bool is_shared, is_read_only;
    uid_t uid;
    gid_t gid;
    mode_t umask;

    void *context;
    /* Runs once ZooKeeper is connected and the filesystem is mounted. */
    void (*on_ready)(void *context);
    /* Logs one line with a syslog priority: a connection change, a failed round, a libfuse
     * message. */
    void (*log)(void *context, int priority, const char *message);
    /* Called after the kernel has closed the connection. Returns whether the mount is still
     * attached. */
    bool (*is_stale)(void *context);
};

struct daemon_state {
    const struct serve_config *config;
    struct store *store;
    struct runtime *runtime;
    /* The mtime of the root directory. */
    time_t mounted_at;
    uint64_t fuse_request_count;
};

extern struct daemon_state daemon_state;

/* `priority` is a syslog priority. */
void daemon_log_printf(int priority, const char *pattern, ...) PRINTF_LIKE(2, 3);

/* Pins are counted. While there is one, the mount is in use: an unmount gives EBUSY, and a lazy
 * unmount is deferred. */
void daemon_pin_mount(void);
void daemon_unpin_mount(void);
