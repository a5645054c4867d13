#include "recipes/job/ops/trash.h"

#include <string.h>

#include "recipes/base/names.h"
#include "recipes/job/format/metadata.h"
#include "recipes/job/ops/trash_entry.h"

struct job_listing {
    /* The listing in the batch in flight. Any ops after it are reads of trashed jobs' metadata. */
    const struct op *listing;
};

static void add_listing(struct call *call, struct batch *batch, const char *path)
{
    CALL_STATE(call, struct job_listing)->listing = batch_list(batch, 0, "%s", path);
}

/* Returns the completed listing, or nullptr after failing or restarting the call. */
static const struct op *handle_listing_result(struct call *call, const struct batch *batch)
{
    const struct op *listing = CALL_STATE(call, struct job_listing)->listing;
    if (batch->is_connection_lost) {
        call_refresh_then(call, 0, trash_list_live_jobs);
        return nullptr;
    }
    return call_fail_on_error(call, store_result_to_error(listing->result)) ? nullptr : listing;
}

static bool is_removed(const struct op *listing, const char *znode)
{
    for (const struct op *read = listing->next; read; read = read->next)
        if (strcmp(strrchr(read->path, '/') + 1, znode) == 0)
            return read->result == STORE_NO_NODE || metadata_is_removal_marker(&read->data);
    return false;
}

static void return_live_jobs(struct call *call, const struct op *listing)
{
    struct byte_buffer names = {};
    for (int32_t i = 0; listing->children && i < listing->stat.child_count; i++) {
        AUTO_FREE char *name = decode_canonical_znode_name(listing->children[i], validate_name);
        if (name && !is_removed(listing, listing->children[i]))
            buffer_append_line(&names, name);
    }
    call_return_output(call, &names);
}

static void on_metadata_reply(struct call *call, struct batch *batch)
{
    const struct op *listing = handle_listing_result(call, batch);
    if (listing)
        return_live_jobs(call, listing);
}

/* A new job may have the name of a trash entry, so only its metadata shows whether it is live. */
static void on_trash_listing_reply(struct call *call, struct batch *batch)
{
    const struct op *entries = handle_listing_result(call, batch);
    if (!entries)
        return;
    struct batch *next = batch_new();
    add_listing(call, next, JOBS_ZNODE);
    for (int32_t i = 0; entries->children && i < entries->stat.child_count; i++)
        batch_get(next, 0, JOBS_ZNODE "/%s", entries->children[i]);
    call_send_batch(call, next, on_metadata_reply);
}

static void on_job_listing_reply(struct call *call, struct batch *batch)
{
    const struct op *listing = handle_listing_result(call, batch);
    if (!listing)
        return;
    for (int32_t i = 0; listing->children && i < listing->stat.child_count; i++) {
        if (strcmp(listing->children[i], TRASH_ZNODE) == 0) {
            struct batch *next = batch_new();
            add_listing(call, next, TRASH_PATH);
            call_send_batch(call, next, on_trash_listing_reply);
            return;
        }
    }
    return_live_jobs(call, listing);
}

void trash_list_live_jobs(struct call *call)
{
    struct batch *batch = batch_new();
    batch_fence(batch);
    add_listing(call, batch, JOBS_ZNODE);
    call_send_batch(call, batch, on_job_listing_reply);
}
