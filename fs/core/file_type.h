/* A file type: the table of operations that says how an open file behaves. The types are in
 * fs/types. */
#pragma once

#include <fuse_lowlevel.h>
#include <sys/stat.h>

#include "recipes/base/error.h"

struct handle;
struct node;

/* Each function that takes a `req` must reply to it, at once or later. */
struct file_type {
    /* S_IFREG, S_IFDIR or S_IFLNK. */
    mode_t mode;
    /* The type stores written data itself, with no `write` in the spec. */
    bool is_writable;
    /* Each open has its own version of the content, whatever the spec; see spec_has_versions(). */
    bool has_versions;
    /* The size of the type's handle struct, which begins with a `struct handle` and starts
     * zeroed. */
    size_t handle_size;
    /* Ends with handle_reply_open() or handle_fail_open(). */
    void (*open)(struct handle *handle, fuse_req_t req);
    /* Optional. While false, a read waits or gives EAGAIN; call handle_wake() when that changes. */
    bool (*is_readable)(const struct handle *handle);
    void (*read)(struct handle *handle, fuse_req_t req, size_t size, size_t offset);
    void (*write)(struct handle *handle, fuse_req_t req, const char *bytes, size_t size,
                  size_t offset);
    /* Optional. The default is the length of the handle's `content`. */
    size_t (*get_size)(const struct handle *handle);
    /* Optional. By default truncation does nothing. `handle` is nullptr for truncate(2). */
    struct error (*truncate)(struct node *node, struct handle *handle, size_t size);
    /* Runs when one of the file's descriptors is closed, if the handle has `needs_flush`. */
    void (*flush)(struct handle *handle, fuse_req_t req);
    /* Optional. Runs at the last close, before `close`, but not if the daemon stops with the file
     * open. */
    void (*commit)(struct handle *handle);
    /* Optional. Frees the type's own fields. Also runs after a failed open. */
    void (*close)(struct handle *handle);
};
