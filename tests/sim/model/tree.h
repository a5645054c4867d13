/* Models ZooKeeper's data tree. Every revision of every znode is kept, so a lagging server is
 * modelled by reading at an older zxid. */
#pragma once

#include <uthash.h>

#include "recipes/store/batch.h"

struct revision {
    int64_t zxid;
    bool exists;
    struct store_stat stat;
    struct shared_buffer *data;
    struct revision *previous;
};

/* A path that has been referenced, whether or not a znode currently exists there. */
struct znode {
    char *path;
    const char *name;
    struct znode *parent, *first_child, *next_sibling;
    struct revision *newest;
    /* Its ACL grants no permission. */
    bool is_forbidden;
    UT_hash_handle hh;
};

enum change_kind {
    ZNODE_CREATED,
    ZNODE_DELETED,
    ZNODE_SET,
    ZNODE_CHILDREN_CHANGED,
};

struct change {
    int64_t zxid;
    struct znode *znode;
    enum change_kind kind;
    /* The logical time of the commit. */
    int64_t logical_time;
};

struct tree {
    struct znode *znodes;
    int64_t zxid;
    /* Every committed change, in commit order. */
    struct change *log;
    size_t log_length;
};

extern struct tree tree;

/* Initializes `tree` with only the root znode. */
void tree_begin(void);
void tree_end(void);

/* Whether ZooKeeper accepts `path`, which has no leading slash. */
bool is_valid_path(const char *path);
/* Returns the entry for `path`, adding one if necessary. It does not create the znode. */
struct znode *tree_get_znode(const char *path);
/* Returns the revision that was current at `zxid`, or nullptr if the znode did not exist then. */
const struct revision *znode_get_revision(const struct znode *znode, int64_t zxid);
const struct revision *znode_get_current(const struct znode *znode);
size_t znode_count_descendants(const struct znode *znode);
/* Returns the current data of `znode`, or "" if it does not exist. */
const char *znode_get_text(const struct znode *znode);
/* Whether `znode` was created, set or deleted at `log_position` or later in `tree.log`. */
bool znode_was_written(const struct znode *znode, size_t log_position);

#define FOR_EACH_CHILD(child, parent)                                                              \
    for (const struct znode *(child) = (parent)->first_child; (child);                             \
         (child) = (child)->next_sibling)                                                          \
        if (znode_get_current(child))

/* These store the results in the ops. tree_commit() executes the multi that begins with `first`,
 * which consumes a zxid even if it fails or has only checks. */
void tree_read(struct op *op, int64_t zxid);
void tree_commit(struct op *first, uint64_t session);
void tree_close_session(uint64_t session);
