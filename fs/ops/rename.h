/* RENAME, which only scratch files and lists allow. After a rename that involves a list, the
 * kernel's entry refers to the wrong node until the next lookup replaces it. */
#pragma once

#include <fuse_lowlevel.h>

void fs_rename(fuse_req_t req, fuse_ino_t parent_id, const char *name, fuse_ino_t new_parent_id,
               const char *new_name, unsigned flags);
