#include "fs/types/symlink.h"

#include "fs/core/request.h"

static void on_target_read(struct request *request, fuse_req_t req)
{
    if (request->call.error_code) {
        fuse_reply_err(req, request->call.error_code);
        return;
    }
    AUTO_FREE char *target = xasprintf("%s%s", request->node->spec->target_prefix,
                                       buffer_get_string(&request->call.output->buffer));
    fuse_reply_readlink(req, target);
}

void fs_readlink(fuse_req_t req, fuse_ino_t id)
{
    struct node *node = node_get_or_reply_stale(req, id);
    if (node)
        request_read(request_new(req, node, on_target_read));
}

const struct file_type symlink_file_type = {.mode = S_IFLNK};
