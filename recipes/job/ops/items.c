#include "recipes/job/ops/items.h"

#include "recipes/job/ops/upload.h"
#include "recipes/job/sync/replies.h"

static void return_items(struct call *call)
{
    call_return_shared_output(call, job_from_call(call)->cache.list->lines);
}

void job_read_items(struct call *call)
{
    call_refresh_then(call, REFRESH_REQUIRE_EXISTS | REFRESH_LIST, return_items);
}

static struct upload *get_upload(const struct call *call)
{
    return CALL_STATE(call, struct upload_call)->upload;
}

static void end_upload(struct call *call)
{
    upload_free(job_from_call(call), get_upload(call));
    call->on_cancel = nullptr;
}

static void on_list_committed(struct call *call)
{
    struct job *job = job_from_call(call);
    apply_batch(job, job->object.writes);
    apply_new_list(job, upload_detach_list(job, get_upload(call)));
    end_upload(call);
    call_succeed(call);
}

static void continue_upload(struct call *call)
{
    struct job *job = job_from_call(call);
    const struct upload *upload = get_upload(call);
    /* REFRESH_REQUIRE_EXISTS would fail the call without freeing the upload. */
    if (!job->object.exists || job->object.error.code)
        end_upload(call);
    if (call_fail_if_unavailable(call) || !upload_prepare(call, upload->appends))
        return;
    if (upload->list) {
        upload_add_commit(call, call_begin_write(call, on_list_committed), job->cache.metadata);
    } else {
        end_upload(call);
        call_succeed(call);
    }
}

static void begin_upload(struct call *call, bool appends)
{
    struct upload *upload = upload_new(job_from_call(call), &call->input);
    upload->appends = appends;
    CALL_STATE(call, struct upload_call)->upload = upload;
    call->on_cancel = end_upload;
    /* A fence, since nothing is written if the cached list is as requested already. */
    call_refresh_then(call, REFRESH_FENCE | UPLOAD_REFRESH_FLAGS, continue_upload);
}

void job_write_items(struct call *call)
{
    begin_upload(call, false);
}

void job_append_items(struct call *call)
{
    begin_upload(call, true);
}
