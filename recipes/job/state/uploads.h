/* The lifetime of an upload: one call's attempts to store a new item list. ops/upload.h sends its
 * requests. An attempt is discarded, and another begun, if a different list is stored first. */
#pragma once

#include "recipes/job/state/state.h"

struct upload {
    /* The call's lines, and whether they are appended to the list or replace it. */
    struct shared_buffer *input;
    bool appends;
    /* The metadata's zxid when the call last tried to commit. */
    int64_t attempted_metadata_zxid;

    /* The current attempt. `list` is nullptr if there is none. */
    struct item_list *list;
    uint64_t job_id;
    struct upload_id id;
    /* What is stored after the lines of `list`. */
    struct byte_buffer layout;
    size_t stored_bytes;
    bool has_sent_chunks;
    /* The latest creation of a chunk found no LIST_ZNODE. */
    bool was_parent_missing;

    struct upload *prev, *next;
};

/* Takes the bytes of `lines`, which are normalized and meet job_item_limits. */
struct upload *upload_new(struct job *job, struct byte_buffer *lines);
void upload_free(struct job *job, struct upload *upload);
/* Discards the current attempt, if any, and requests the deletion of the chunks that it sent. */
void upload_end_attempt(struct job *job, struct upload *upload);
/* Ends an attempt that has committed, and returns its list for the caller to own. */
struct item_list *upload_detach_list(struct job *job, struct upload *upload);

/* Whether `id` is the current attempt of one of this mount's uploads. */
bool uploads_contain_attempt(const struct job *job, struct upload_id id);
/* Whether one of those attempts has sent chunks. */
bool uploads_have_sent_chunks(const struct job *job);
