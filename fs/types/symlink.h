/* Symbolic links. The target is the spec's `target_prefix` followed by the output of its `read`. */
#pragma once

#include "fs/core/file_type.h"

extern const struct file_type symlink_file_type;

void fs_readlink(fuse_req_t req, fuse_ino_t id);
