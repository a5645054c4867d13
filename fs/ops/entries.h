/* The FUSE operations that create and remove directory entries. The kernel locks the directory
 * during each of them, and not even SIGKILL interrupts a process that waits for that lock. */
#pragma once

#include <fuse_lowlevel.h>

void fs_mknod(fuse_req_t req, fuse_ino_t parent_id, const char *name, mode_t mode, dev_t device);
void fs_mkdir(fuse_req_t req, fuse_ino_t parent_id, const char *name, mode_t mode);
/* UNLINK and RMDIR. */
void fs_remove(fuse_req_t req, fuse_ino_t parent_id, const char *name);
/* Both always fail with EPERM. */
void fs_symlink(fuse_req_t req, const char *target, fuse_ino_t parent_id, const char *name);
void fs_link(fuse_req_t req, fuse_ino_t id, fuse_ino_t parent_id, const char *name);
