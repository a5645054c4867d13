/* The -o options of `coordfs mount`, of mount(8) and of fstab. Nothing here does I/O. */
#pragma once

#include <sys/types.h>

#include "recipes/base/buffer.h"

struct mount_options {
    int64_t session_timeout_ms;
    /* nullptr unless given. */
    char *host, *auth_file;
    uid_t uid;
    gid_t gid;
    mode_t umask;
    bool is_debug, is_read_only;
    /* Whether users other than the mounting one are let in. */
    bool is_shared;
    /* What is passed on to libfuse, or nullptr. */
    char *fuse_options;
    /* mount -s: skip unknown options. */
    bool is_sloppy;
};

struct mount_options mount_options_default(void);
/* Applies a comma-separated list, in which a backslash protects the next character. Returns
 * nullptr, or an error message for the caller to free. */
char *mount_options_parse(struct mount_options *options, const char *list);
/* The list for libfuse, for the caller to free. */
char *mount_options_for_fuse(const struct mount_options *options, const char *source);
void mount_options_free(struct mount_options *options);

enum {
    CREDENTIALS_MAX_BYTES = 4096
};

/* Parses `user:password` from an auth_file's content. Returns nullptr and sets `*credentials`, for
 * the caller to free, or returns a phrase that names the error and quotes none of the content. */
const char *mount_credentials_parse(const struct byte_buffer *content, char **credentials);
