/* A node: a path that the kernel knows by an id. It holds no recipe state, so it refers to whatever
 * has that path now. */
#pragma once

#include <fuse_lowlevel.h>
#include <uthash.h>

#include "fs/core/file_spec.h"

struct handle;
struct scratch;

struct node {
    fuse_ino_t id;
    struct node *parent;
    const struct file_spec *spec;
    /* The hash key: the parent's id followed by the name. `name` points into it. */
    char *key;
    const char *name;
    /* References by the kernel. */
    uint64_t lookup_count;
    /* References by children, handles and requests, plus one while `lookup_count` is not 0. */
    size_t pin_count;
    /* The node is in the table by key, so a lookup of its name finds it. */
    bool is_hashed;
    int64_t used_at_ms;

    /* The kernel may use the entry without a LOOKUP, so the file may no longer exist. */
    bool is_entry_cached;
    /* MKNOD created the node for `creator_pid`, whose following OPEN runs the spec's `create`. */
    bool is_placeholder;
    /* That OPEN is the retry of one that gave ESTALE, so it has no O_EXCL. */
    bool is_retried_create;
    pid_t creator_pid;
    /* The permission bits that MKNOD asked for, without the umask. */
    mode_t creation_mode;
    /* The thread that looked it up last. */
    pid_t last_lookup_thread;
    /* For a directory: the last thread whose create of a name like a temporary file's got ESTALE.
     * OPEN does not show O_EXCL, but only an open without it arrives again after ESTALE. If the
     * thread creates another such name instead, it is in mkstemp(3). */
    pid_t temporary_file_creator_pid;
    bool has_temporary_file_creator;
    /* For a directory: the built-in file that `unlink_pid` has just unlinked. */
    const struct file_spec *unlinked_spec;
    pid_t unlink_pid;
    /* Threads whose open has failed with ESTALE, which makes the kernel retry it once. */
    pid_t *retry_pids;
    size_t retry_pid_count;
    /* The length of the content, if the spec has `find_outputs_content`; valid if `has_size`. */
    size_t size;
    bool has_size;
    /* The st_size that the kernel was last given. */
    size_t reported_size;
    /* Its mtime in milliseconds since the epoch, as of the latest lookup or GETATTR. */
    int64_t modified_ms;

    struct handle *handles;
    /* The content, if this is a scratch file (fs/types/scratch.h). */
    struct scratch *scratch;
    /* Links in `file_lru` or `directory_lru`. */
    struct node *prev, *next;
    struct node *children, *prev_sibling, *next_sibling;
    UT_hash_handle by_id, by_key;
};

/* The nodes that the kernel references, except the root. */
struct node_list {
    struct node *nodes;
    size_t count;
};
extern struct node_list file_lru, directory_lru;
/* Moves the first node to the end and returns it; nullptr if `list` is empty. */
struct node *node_list_rotate(struct node_list *list);

void nodes_init(const struct file_spec *root_spec);
/* No handle or request may be left. */
void nodes_free(void);

/* If the node was dropped, replies ESTALE, which makes the kernel look its path up again, and
 * returns nullptr. */
struct node *node_get_or_reply_stale(fuse_req_t req, fuse_ino_t id);
struct node *node_find(const struct node *parent, const char *name);
/* Returns a new, pinned node. An existing node of that name is unhashed. */
struct node *node_new(struct node *parent, const struct file_spec *spec, const char *name);
/* Returns the existing node of that name or a new one, pinned. */
struct node *node_open(struct node *parent, const struct file_spec *spec, const char *name);
/* A node is freed when its last pin is released. node_unpin() accepts nullptr. */
struct node *node_pin(struct node *node);
void node_unpin(struct node *node);
#define AUTO_UNPIN __attribute__((cleanup(node_unpin_indirect)))
void node_unpin_indirect(struct node **node);

/* These count the entries sent to the kernel, and the references that its FORGET releases. */
void node_add_lookup(struct node *node);
void node_forget(fuse_ino_t id, uint64_t count);
/* Unhashes the node and releases the kernel's references without waiting for a FORGET. */
void node_drop(struct node *node);
void node_mark_used(struct node *node);
/* Makes the next lookup create a new node. Use it when the kernel marks the inode as removed. */
void node_unhash(struct node *node);
void node_rename(struct node *node, struct node *parent, const char *name);

/* Returns the nearest directory, from `node` upwards, whose spec has a recipe. There must be
 * one. */
const struct node *node_get_object_directory(const struct node *node);

/* Records that the open by `thread` is being failed with ESTALE. */
void node_add_retry_pid(struct node *node, pid_t thread);
/* Removes that record, and returns whether there was one. */
bool node_remove_retry_pid(struct node *node, pid_t thread);

/* Returns the path from the mount's root, which the caller frees. The root's is empty. */
char *node_format_path(const struct node *node);
