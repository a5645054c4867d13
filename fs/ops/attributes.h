/* The FUSE operations behind stat, access, chmod, chown, truncate and utimensat, and the attributes
 * that other replies carry. */
#pragma once

#include "fs/core/node.h"

/* How long the kernel may cache an entry or attributes that never change. */
constexpr double LONG_TIMEOUT_S = 24 * 60 * 60;

void fs_getattr(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file);
void fs_setattr(fuse_req_t req, fuse_ino_t id, struct stat *requested, int changes,
                struct fuse_file_info *file);
void fs_access(fuse_req_t req, fuse_ino_t id, int mask);

/* A `modified_ms` of 0 is unknown and becomes the present time, so that no file looks older than
 * it is. */
void set_modification_time(struct node *node, int64_t modified_ms);
/* The st_size for a lookup, which is 0 only for a scratch file or one that is always empty. */
size_t get_lookup_size(const struct node *node);
/* Returns the node's attributes with st_size `size`, and records that size as known to the kernel.
 * The caller must therefore send them. */
struct stat report_attributes(struct node *node, size_t size);
double get_attribute_timeout_s(const struct node *node);
