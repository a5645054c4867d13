/* The steps of storing a new item list. Its chunks are stored first, under a new upload id, and one
 * multi then makes the metadata refer to them. A list of one chunk is created in that multi.
 *
 * The call has a `struct upload_call` as its CALL_STATE(), refreshes with UPLOAD_REFRESH_FLAGS, and
 * frees the upload in its `on_cancel`. Each function here is for its continuation. */
#pragma once

#include "recipes/job/state/uploads.h"

constexpr unsigned UPLOAD_REFRESH_FLAGS = REFRESH_LIST | REFRESH_CHUNKS;

struct upload_call {
    struct upload *upload;
};

/* Prepares to append the upload's lines to the list, or to replace the list. The job must exist and
 * have no error. Returns true if the upload is ready to commit, or if nothing needs to change, in
 * which case its `list` is nullptr. Returns false if the call has been aborted, or will be retried
 * once it or another upload of this mount has stored chunks. */
[[nodiscard]] bool upload_prepare(struct call *call, bool appends);
/* For an upload that is ready: adds the writes that store `metadata` with the new list. After their
 * reply has been applied, pass upload_detach_list() to apply_new_list(). */
void upload_add_commit(struct call *call, struct batch *batch, struct job_metadata metadata);
