/* Blocking file I/O. Each function returns 0 or an errno, EINTR included: none retries, so that a
 * signal can end a call that blocks in a mount. */
#pragma once

#include "recipes/base/buffer.h"

/* Waits in poll(2). Not even SIGKILL ends a read(2) that is pending in a mount that then freezes.
 */
int wait_until_readable(int fd);

/* Returns EFBIG as soon as `content` is longer than `max_bytes`. */
int append_until_eof(int fd, size_t max_bytes, struct byte_buffer *content);

/* These four replace `content`. */
int read_all(int fd, struct byte_buffer *content);
int read_file(int directory_fd, const char *name, struct byte_buffer *content);
/* One name a line, in version order, without those that start with a dot. */
int read_directory(int directory_fd, const char *name, struct byte_buffer *content);
/* Reads a waiting file, such as `ready`. `*fd` starts as -1. After EINTR it stays open, so that a
 * repeated call waits for the same round; after any other result it is closed. */
int wait_for_file(int directory_fd, const char *name, int *fd, struct byte_buffer *content);

int write_all(int fd, const char *bytes, size_t length);
int write_file(int directory_fd, const char *name, const char *value);
/* Opens for writing, with O_CREAT and `extra_flags`, and closes. As in touch(1), the open has
 * O_NONBLOCK, which makes a mount apply it at once. */
int touch_file(int directory_fd, const char *name, int extra_flags);

/* strerror(), except for the errors of a dead or disconnected mount, where that text misleads. */
const char *describe_error(int error);
