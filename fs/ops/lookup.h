/* LOOKUP and FORGET, and the replies that give the kernel a directory entry. */
#pragma once

#include "fs/core/request.h"

void fs_lookup(fuse_req_t req, fuse_ino_t parent_id, const char *name);
void fs_forget(fuse_req_t req, fuse_ino_t id, uint64_t count);

/* Replies with the entry of `node`, and counts the lookup. `modified_ms` is 0 if unknown. */
void reply_with_entry(fuse_req_t req, struct node *node, int64_t modified_ms);
/* Replies with the call's errno, or else with the entry of the request's node. */
request_callback request_reply_entry;
