/* The FUSE operations on open files. Each dispatches to the file's type. fs_open() and fs_release()
 * also serve OPENDIR and RELEASEDIR. */
#pragma once

#include <fuse_lowlevel.h>

void fs_open(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file);
void fs_read(fuse_req_t req, fuse_ino_t id, size_t size, off_t offset, struct fuse_file_info *file);
void fs_write(fuse_req_t req, fuse_ino_t id, const char *bytes, size_t size, off_t offset,
              struct fuse_file_info *file);
void fs_poll(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file,
             struct fuse_pollhandle *poll_handle);
void fs_flush(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file);
void fs_release(fuse_req_t req, fuse_ino_t id, struct fuse_file_info *file);
