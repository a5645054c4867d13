/* The FUSE operations for locks. flock(2) ties a file to the lifetime of a process; POSIX locks are
 * rejected. */
#pragma once

#include <fuse_lowlevel.h>

void fs_flock(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file, int operation);
void fs_getlk(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file, struct flock *range);
void fs_setlk(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file, struct flock *range,
              int may_wait);
