/* The reply handlers that store each kind of znode in the cache; see dispatch.h. A successful write
 * carries its data and its new stat, so one handler serves a znode's reads, writes and checks. */
#pragma once

#include "recipes/job/sync/dispatch.h"

reply_fn apply_metadata_reply, apply_assignment_reply, apply_leader_reply, apply_page_reply;
/* These are for reads only. */
reply_fn apply_chunk_reply, apply_report_reply, apply_instance_count_reply;
reply_fn apply_assignment_listing_reply, apply_chunk_listing_reply, apply_registry_reply;

/* Makes `list` the cached list, takes ownership of it, and updates all that refers to slots. */
void apply_new_list(struct job *job, struct item_list *list);
