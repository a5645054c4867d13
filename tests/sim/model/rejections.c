/* Decides which requests the active rejections apply to. */
#include "tests/sim/model/rejections.h"

#include <string.h>

#include "recipes/runtime/mount_registry.h"
#include "tests/sim/model/simulation.h"
#include "tests/sim/model/tree.h"

struct rejections rejections;

static bool is_in_scope(const struct read_rejection *rejection, const struct znode *znode)
{
    while (znode && znode != rejection->znode && rejection->includes_descendants)
        znode = znode->parent;
    return znode == rejection->znode;
}

enum store_result rejections_check_read(const struct op *op, const struct znode *znode)
{
    const struct read_rejection *rejection = &rejections.read;
    if (simulation.now_us >= rejection->end_us || !(rejection->op_kinds >> op->kind & 1) ||
        !is_in_scope(rejection, znode))
        return STORE_OK;
    rejections.has_rejected_read = true;
    rejections.has_rejected_mount_listing |= strcmp(op->path, MOUNT_REGISTRY_PATH) == 0;
    return rejection->result;
}

bool rejections_is_over_quota(const struct op *op, size_t stored_bytes)
{
    bool is_rejected =
        (simulation.now_us < rejections.count_quota_end_us && op->kind == OP_CREATE) ||
        (simulation.now_us < rejections.byte_quota_end_us && op->data.length > stored_bytes);
    rejections.has_rejected_write |= is_rejected;
    return is_rejected;
}

int64_t rejections_get_end_time(void)
{
    return max_int64(rejections.read.end_us,
                     max_int64(rejections.count_quota_end_us, rejections.byte_quota_end_us));
}
