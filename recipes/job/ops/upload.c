#include "recipes/job/ops/upload.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "recipes/job/format/znodes.h"
#include "recipes/job/sync/gc.h"
#include "recipes/job/sync/writes.h"

constexpr size_t MAX_CHUNK_CREATES_PER_BATCH = 2;

static struct upload *get_upload(const struct call *call)
{
    return CALL_STATE(call, struct upload_call)->upload;
}

static size_t get_total_bytes(const struct upload *upload)
{
    return upload->list->lines->buffer.length + upload->layout.length;
}

/* The chunk holds up to CHUNK_BYTES from `offset` in the concatenation of lines and layout. */
static struct op *add_chunk_create(const struct job *job, struct batch *batch,
                                   const struct upload *upload, size_t offset)
{
    assert(offset % CHUNK_BYTES == 0);
    struct op *create =
        batch_create(batch, 0, nullptr, "%s/" LIST_ZNODE "/" PRI_CHUNK, job->cache.data_path,
                     CHUNK_ARGUMENTS(upload->id, offset / CHUNK_BYTES));
    const struct byte_buffer *sections[] = {&upload->list->lines->buffer, &upload->layout};
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        size_t start = MIN(offset, sections[i]->length);
        buffer_append(&create->data, buffer_get_string(sections[i]) + start,
                      MIN(sections[i]->length - start, CHUNK_BYTES - create->data.length));
        offset -= start;
    }
    return create;
}

static void on_chunks_reply(struct call *call, struct batch *batch)
{
    struct upload *upload = get_upload(call);
    for (const struct op *op = batch->ops; op && !batch->is_connection_lost; op = op->next) {
        /* The first time, the job may have been removed, which the retry's refresh then shows. */
        bool is_parent_missing = op->result == STORE_NO_NODE;
        struct error error = is_parent_missing && upload->was_parent_missing
                                 ? corrupt_job_error
                                 : store_result_to_error(op->result);
        if (error.code) {
            call_abort(call, error);
            return;
        }
        upload->was_parent_missing = is_parent_missing;
        if (is_parent_missing)
            break;
        /* A chunk that exists already is from an earlier batch whose reply was lost. */
        upload->stored_bytes += op->data.length;
    }
    call_retry(call);
}

static void send_chunks(struct call *call)
{
    struct upload *upload = get_upload(call);
    struct batch *batch = batch_new();
    size_t end = MIN(upload->stored_bytes + MAX_CHUNK_CREATES_PER_BATCH * CHUNK_BYTES,
                     get_total_bytes(upload));
    for (size_t offset = upload->stored_bytes; offset < end; offset += CHUNK_BYTES)
        batch_start_multi_at(add_chunk_create(job_from_call(call), batch, upload, offset));
    upload->has_sent_chunks = true;
    call_send_batch(call, batch, on_chunks_reply);
}

/* Sets `lines` to those of `list`, followed by those of `input` that `list` lacks. */
static struct error merge_lines(const struct item_list *list, const struct byte_buffer *input,
                                struct byte_buffer *lines)
{
    buffer_append(lines, list->lines->buffer.bytes, list->lines->buffer.length);
    size_t item_count = list->count;
    for (const char *line = buffer_get_string(input), *end; (end = strchr(line, '\n'));
         line = end + 1) {
        struct item item = {line, (size_t)(end - line)};
        if (item_list_find(list, item) == NO_SLOT) {
            buffer_append(lines, item.bytes, item.length + 1);
            item_count++;
        }
    }
    if (item_count > JOB_MAX_ITEMS)
        return (struct error){ENOSPC, job_item_limits.too_many_message};
    if (lines->length - item_count > LIST_MAX_BYTES)
        return (struct error){ENOSPC, job_item_limits.too_large_message};
    return NO_ERROR;
}

/* Leaves `upload->list` nullptr if there is nothing to change. */
static struct error begin_attempt(struct job *job, struct upload *upload)
{
    const struct item_list *current = job->cache.list;
    AUTO_BUFFER struct byte_buffer merged = {};
    struct error error =
        upload->appends ? merge_lines(current, &upload->input->buffer, &merged) : NO_ERROR;
    const struct byte_buffer *requested = upload->appends ? &merged : &upload->input->buffer;
    if (error.code || (current->generation && buffer_equals(requested, &current->lines->buffer)))
        return error;
    struct shared_buffer *lines =
        upload->appends ? shared_buffer_from(&merged) : shared_buffer_ref(upload->input);
    upload->list = item_list_create_next(current, lines);
    shared_buffer_unref(lines);
    item_list_format_layout(upload->list, &upload->layout);
    struct runtime *runtime = job->object.runtime;
    upload->id = (struct upload_id){upload->list->generation, runtime->session,
                                    runtime_allocate_id(runtime)};
    return NO_ERROR;
}

bool upload_prepare(struct call *call, bool appends)
{
    struct job *job = job_from_call(call);
    const struct job_cache *cache = &job->cache;
    struct upload *upload = get_upload(call);
    assert(job->object.exists && !job->object.error.code);
    /* The attempt committed, and its reply was lost. */
    if (upload->list && upload_ids_are_equal(upload->id, cache->metadata.list)) {
        upload_end_attempt(job, upload);
        return true;
    }
    if (upload->job_id != cache->metadata.id || upload->id.session != job->local.session ||
        upload->id.generation != cache->list->generation + 1 || upload->appends != appends)
        upload_end_attempt(job, upload);
    /* One upload of a mount stores chunks at a time: only one list can follow the current one, and
     * the other uploads often find that it is the list they requested. */
    if (!upload->has_sent_chunks && uploads_have_sent_chunks(job)) {
        call_enqueue(call, &job->queued_uploads);
        return false;
    }
    if (!upload->list) {
        upload->job_id = cache->metadata.id;
        upload->appends = appends;
        struct error error = begin_attempt(job, upload);
        if (error.code) {
            call_abort(call, error);
            return false;
        }
    }
    if (!upload->list || get_total_bytes(upload) <= CHUNK_BYTES ||
        upload->stored_bytes >= get_total_bytes(upload))
        return true;
    send_chunks(call);
    return false;
}

/* Pages beyond the new list's slots do no harm, so only as many are deleted as fit in the multi. */
static uint64_t count_pages_to_keep(const struct job *job, const struct item_list *list)
{
    uint64_t stored_count = job->cache.metadata.page_count;
    size_t delete_bytes = OP_OVERHEAD_BYTES + strlen(job->cache.data_path) + 16;
    size_t max_delete_count = (MULTI_MAX_BYTES - CHUNK_BYTES) / 2 / delete_bytes;
    return MAX(stored_count - MIN(max_delete_count, stored_count),
               MIN(stored_count, count_mark_pages(list->slot_count)));
}

void upload_add_commit(struct call *call, struct batch *batch, struct job_metadata metadata)
{
    struct job *job = job_from_call(call);
    struct upload *upload = get_upload(call);
    assert(upload->list);
    /* If the previous multi failed although the metadata is unchanged, one of its deletions did. */
    int64_t metadata_zxid = job->cache.metadata_state.zxid;
    bool deletes_old_znodes =
        upload->attempted_metadata_zxid != metadata_zxid || call->is_outcome_unknown;
    upload->attempted_metadata_zxid = metadata_zxid;
    call->is_outcome_unknown = false;

    metadata.list = upload->id;
    metadata.list_bytes = get_total_bytes(upload);
    if (deletes_old_znodes)
        metadata.page_count = count_pages_to_keep(job, upload->list);
    add_metadata_update(job, batch, &metadata);
    if (!upload->stored_bytes)
        add_chunk_create(job, batch, upload, 0);
    if (deletes_old_znodes)
        gc_add_list_deletes(job, batch);
    add_page_deletes(job, batch, metadata.page_count);
}
