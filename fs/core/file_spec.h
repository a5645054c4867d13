/* The namespace is a tree of tables, in fs/namespace. A spec describes one name in a directory, and
 * names the recipe's calls behind it. Each call gets the nearest object above its file;
 * `entry_name` if the user chose the file's name; and `instance_name` if the user chose that of a
 * directory inside the object. */
#pragma once

#include "fs/core/file_type.h"
#include "recipes/base/name_list.h"
#include "recipes/runtime/call.h"

struct file_spec {
    /* nullptr matches any other name, and must come last. A name with a leading dot is not listed.
     */
    const char *name;
    /* nullptr terminates a table. */
    const struct file_type *type;

    /* A directory's table. */
    const struct file_spec *children;
    /* The directory is an object of this recipe. */
    const struct recipe *recipe;
    /* Outputs the directory's entries that have no fixed name, one per line. */
    call_fn *list;

    /* Succeeds if the file exists; without it, a fixed name always exists. It also runs when a
     * lockable file is opened, and the handle keeps its `handle_id` for `lock` and `write`. */
    call_fn *find;
    /* Runs for mkdir, and instead of `find` for an open that writes or creates. */
    call_fn *create;
    /* Optional. Both get the `handle_id` that `create` set; see provisional_create.h. A spec with
     * `undo` accepts any name, so editors' temporary files are rejected there. */
    call_fn *confirm, *undo;
    /* If nullptr, removing a fixed name succeeds with no effect, and removing another gives EPERM.
     */
    call_fn *remove;
    /* Optional. Replaces `remove` in a recursive removal of the whole object; see traversal.h. */
    call_fn *remove_recursively;
    /* Outputs a file's content or a link's target. `render` is for a file that is in no object. */
    call_fn *read;
    void (*render)(struct byte_buffer *content);
    /* Prepended to the output of `read` to form a link's target. */
    const char *target_prefix;
    /* Stores a value as written so far, or a whole list. */
    call_fn *write;
    /* `unlock` gets the `handle_id` that `lock` set. */
    call_fn *lock, *unlock;

    /* For a list: its limits; the call for `>>`; and an optional call that fails if the list may
     * not change now. */
    const struct name_list_limits *limits;
    call_fn *append, *check;

    /* Finding, locking and removing it use CALL_UNORDERED, since leaving must never wait behind
     * another call. */
    bool is_unordered;
    /* For this mount's own entries, `find` completes at once and sets `handle_id`. The kernel may
     * cache such an entry briefly; a `stat` still runs `find`. */
    bool caches_local_entries;
    /* `create` cannot be undone, and supports CALL_DRY_RUN; see deferred_create.h. */
    bool creates_on_close;
    /* `find` also outputs the content, so a lookup reports the exact size. */
    bool find_outputs_content;
};

/* Returns nullptr if `directory` can have no entry called `name`. */
const struct file_spec *spec_find_child(const struct file_spec *directory, const char *name);
/* For an object's own directory, these three return the recipe's calls instead of the spec's. */
call_fn *spec_get_find(const struct file_spec *spec);
call_fn *spec_get_create(const struct file_spec *spec);
call_fn *spec_get_remove(const struct file_spec *spec);
bool spec_is_writable(const struct file_spec *spec);
bool spec_is_directory(const struct file_spec *spec);
/* A fixed name that can be both read and written, such as `size` or `items`. */
bool spec_is_setting(const struct file_spec *spec);
/* Each open of the file has its own version of the content, and should have its own node. */
bool spec_has_versions(const struct file_spec *spec);
