/* The directory to mount on, and the system's support for FUSE. These functions die, with the cause
 * and a remedy, if either is unusable. */
#pragma once

struct mount_point {
    /* Absolute, with no symbolic link. */
    char *path;
    /* The underlying directory. Its flock(2) keeps a second `coordfs mount` away. */
    int lock_fd;
};

/* Unmounts a stale coordfs mount from `directory`, and rejects a live one. Locks `lock_fd`. */
struct mount_point mount_point_claim(const char *directory);
/* Call once the mount is in place. */
void mount_point_unlock(const struct mount_point *point);
/* Whether a coordfs mount whose connection has ended is still attached. May block briefly. */
bool mount_point_is_stale(const struct mount_point *point);
/* Detaches such a mount, and leaves any other alone. */
void mount_point_remove_stale(const struct mount_point *point);
void require_fuse(void);
/* True of a stale or frozen mount too. */
bool is_directory(const char *path);
