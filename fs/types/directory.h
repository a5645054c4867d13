/* Directories. The listing is fetched in OPENDIR, since the kernel holds no lock on the directory
 * then, and again after a rewind. */
#pragma once

#include "fs/core/file_type.h"

extern const struct file_type directory_file_type;

void fs_readdir(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset,
                struct fuse_file_info *file);
