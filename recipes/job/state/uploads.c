#include "recipes/job/state/uploads.h"

#include <stdlib.h>
#include <utlist.h>

struct upload *upload_new(struct job *job, struct byte_buffer *lines)
{
    struct upload *upload = xcalloc(1, sizeof *upload);
    upload->input = shared_buffer_from(lines);
    DL_APPEND(job->uploads, upload);
    return upload;
}

void upload_free(struct job *job, struct upload *upload)
{
    upload_end_attempt(job, upload);
    DL_DELETE(job->uploads, upload);
    shared_buffer_unref(upload->input);
    free(upload);
}

static void resume_queued_uploads(struct job *job)
{
    while (job->queued_uploads)
        call_retry(job->queued_uploads);
}

void upload_end_attempt(struct job *job, struct upload *upload)
{
    if (upload->has_sent_chunks) {
        job_request_chunk_gc(job);
        resume_queued_uploads(job);
    }
    item_list_free(upload->list);
    buffer_free(&upload->layout);
    upload->list = nullptr;
    upload->stored_bytes = 0;
    upload->has_sent_chunks = upload->was_parent_missing = false;
}

struct item_list *upload_detach_list(struct job *job, struct upload *upload)
{
    struct item_list *list = upload->list;
    assert(list);
    upload->list = nullptr;
    upload->has_sent_chunks = false;
    resume_queued_uploads(job);
    return list;
}

bool uploads_contain_attempt(const struct job *job, struct upload_id id)
{
    for (const struct upload *upload = job->uploads; upload; upload = upload->next)
        if (upload->list && upload_ids_are_equal(upload->id, id))
            return true;
    return false;
}

bool uploads_have_sent_chunks(const struct job *job)
{
    for (const struct upload *upload = job->uploads; upload; upload = upload->next)
        if (upload->has_sent_chunks)
            return true;
    return false;
}
