/* Models requests that the servers reject for a limited time, as under a changed ACL or a hard
 * quota. No watch fires when a rejection begins or ends. */
#pragma once

#include "recipes/store/batch.h"

struct znode;

struct read_rejection {
    int64_t end_us;
    /* STORE_NO_AUTH or STORE_PERMANENT_ERROR. */
    enum store_result result;
    const struct znode *znode;
    bool includes_descendants;
    /* A bit for each enum op_kind that fails. */
    unsigned op_kinds;
};

struct rejections {
    struct read_rejection read;
    /* Until this time, every creation fails. */
    int64_t count_quota_end_us;
    /* Until this time, every write that adds data bytes fails. */
    int64_t byte_quota_end_us;
    /* For the coverage goals: what has been rejected since tree_begin(). */
    bool has_rejected_read, has_rejected_mount_listing, has_rejected_write;
};

/* tree_begin() resets it. */
extern struct rejections rejections;

/* Returns the result of the read `op` of the existing `znode`: STORE_OK unless it is rejected. */
enum store_result rejections_check_read(const struct op *op, const struct znode *znode);
/* Whether a quota rejects `op`: a creation, or an OP_SET of a znode with `stored_bytes` of data. */
bool rejections_is_over_quota(const struct op *op, size_t stored_bytes);
/* Returns the time at which the last rejection ends or ended, or 0 if there has been none. */
int64_t rejections_get_end_time(void);
