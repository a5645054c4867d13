/* A batch: requests that are sent together, executed in order, and completed by one callback.
 * Adjacent writes form one atomic multi. Each read is a separate request, so another client's write
 * can come between two of them. store.h sends a batch. */
#pragma once

#include "recipes/base/buffer.h"

struct store;

constexpr int32_t ANY_VERSION = -1;
/* A larger multi is not sent, since the server would close the connection. It fails with
 * STORE_PERMANENT_ERROR. */
constexpr int MULTI_MAX_BYTES = 1000 * 1000;
/* See batch_is_full(). The rest of MULTI_MAX_BYTES is enough for one large record. */
constexpr int MULTI_FULL_BYTES = 128 * 1024;
/* An upper bound on an op's size apart from its path and data: headers, root path and ACL. */
constexpr int OP_OVERHEAD_BYTES = 384;

enum store_result {
    STORE_OK,
    STORE_NO_NODE,
    STORE_NODE_EXISTS,
    STORE_NOT_EMPTY,
    STORE_BAD_VERSION,
    /* Another operation of the same multi failed. */
    STORE_ROLLED_BACK,
    /* The znode's ACL forbids it. */
    STORE_NO_AUTH,
    /* A retry cannot succeed, as with an invalid path or an excessive size. */
    STORE_PERMANENT_ERROR,
    /* The write would exceed a hard quota on an ancestor znode. */
    STORE_OVER_QUOTA,
    /* The connection was lost; the outcome is unknown. */
    STORE_CONNECTION_LOSS,
    /* Never from a driver: an object's write has failed in the same way too often for a race. */
    STORE_RETRIES_EXHAUSTED,
};

/* The writes come first: see op_is_write(). */
enum op_kind {
    OP_CREATE,
    OP_SET,
    OP_DELETE,
    OP_CHECK,
    OP_GET,
    OP_STAT,
    OP_LIST,
    OP_SYNC,
};

enum op_flags : unsigned {
    OP_EPHEMERAL = 1,
    OP_SEQUENTIAL = 2,
    /* Only OP_STAT leaves a watch on a znode that is missing. */
    OP_WATCH = 4,
    /* This write begins a new multi. */
    OP_NEW_MULTI = 8,
    /* Added by batch_add_guards(). Only drivers see such an op. */
    OP_GUARD = 16,
    /* For OP_CREATE: the ACL of the new znode lacks the CREATE permission. */
    OP_DENY_CHILDREN = 32,
};

struct store_stat {
    int64_t created_zxid, modified_zxid, children_zxid;
    /* The server's wall clock. */
    int64_t created_ms, modified_ms;
    uint64_t ephemeral_owner;
    int32_t version, children_version, child_count;
};

/* Returns how many children were ever deleted. `children_version` counts creations and deletions.
 */
uint32_t count_deleted_children(const struct store_stat *stat);

struct op {
    enum op_kind kind;
    unsigned flags;
    char *path;
    /* The version that a set, delete or check requires, or ANY_VERSION. */
    int32_t version;
    /* What to write, or what OP_GET read. */
    struct byte_buffer data;
    /* For the sender's use. */
    void *tag;

    enum store_result result;
    /* From OP_SET, OP_GET, OP_STAT and OP_LIST. */
    struct store_stat stat;
    /* From a sequential OP_CREATE: the last component of the created path. */
    char *created;
    /* From OP_LIST, unordered: `stat.child_count` names. */
    char **children;

    struct batch *batch;
    struct op *prev, *next;
};

struct batch {
    struct op *ops;
    /* Set by batch_send(). */
    struct store *store;
    /* The size of the multi at the end of `ops`; 0 after a read. */
    size_t multi_bytes;
    /* The batch is freed when this returns. */
    void (*on_complete)(struct batch *batch);
    void *context;
    /* Set by the sender. Heartbeats are counted separately, since an idle mount sends them too. */
    bool is_heartbeat;
    /* No result is valid, and each write may or may not have been committed. */
    bool is_connection_lost;
    /* The first write that failed, or nullptr. */
    struct op *failed_op;
    struct batch *prev, *next;
};

[[nodiscard]] struct batch *batch_new(void);
void batch_free(struct batch *batch);
/* Returns the last op, which must be of that `kind`. For a batch that ends in its only read. */
struct op *batch_get_last_op(const struct batch *batch, enum op_kind kind);
/* The last multi has reached MULTI_FULL_BYTES, so a loop that adds writes must stop. */
bool batch_is_full(const struct batch *batch);

/* Each takes a printf pattern for the path, and returns an op that lives as long as the batch.
 * `data` is copied; nullptr is empty. */
struct op *batch_create(struct batch *batch, unsigned flags, const struct byte_buffer *data,
                        const char *path, ...) PRINTF_LIKE(4, 5);
struct op *batch_set(struct batch *batch, int32_t version, const struct byte_buffer *data,
                     const char *path, ...) PRINTF_LIKE(4, 5);
struct op *batch_delete(struct batch *batch, int32_t version, const char *path, ...)
    PRINTF_LIKE(3, 4);
struct op *batch_check(struct batch *batch, int32_t version, const char *path, ...)
    PRINTF_LIKE(3, 4);
struct op *batch_get(struct batch *batch, unsigned flags, const char *path, ...) PRINTF_LIKE(3, 4);
struct op *batch_stat(struct batch *batch, unsigned flags, const char *path, ...) PRINTF_LIKE(3, 4);
struct op *batch_list(struct batch *batch, unsigned flags, const char *path, ...) PRINTF_LIKE(3, 4);
/* Later reads see all that the server's leader had committed, but that may be a deposed leader. */
void batch_sync(struct batch *batch);
/* A sync through the quorum, at the cost of a log write. Success proves the session alive. */
void batch_fence(struct batch *batch);
/* Makes the write `first`, which must be the last op so far, begin a new multi. */
void batch_start_multi_at(struct op *first);

/* For store.c. Ends each multi with a check that the znode `path` exists. */
void batch_add_guards(struct batch *batch, const char *path);
/* Removes those checks from a completed batch. Returns false if one found the znode missing. */
bool batch_remove_guards(struct batch *batch);

/* For drivers. */
bool op_is_write(const struct op *op);
/* Returns the op after the request (one read, or one multi) that begins at `first`, or nullptr. */
struct op *get_next_request(const struct op *first);
/* Whether the multi that begins at `first` exceeds MULTI_MAX_BYTES. */
bool multi_is_too_large(const struct op *first);
