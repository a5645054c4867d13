#include "recipes/job/sync/write_retry.h"

#include <string.h>

#include "recipes/base/fields.h"
#include "recipes/job/format/znodes.h"
#include "recipes/job/state/cache.h"
#include "recipes/job/state/instances.h"
#include "recipes/job/sync/dispatch.h"
#include "recipes/job/sync/mark_writer.h"
#include "recipes/job/sync/writes.h"
#include "recipes/runtime/mount_registry.h"

/* Longer than the object's longest retry delay. */
constexpr int64_t PADDING_PERIOD_MS = 10000;

bool write_retry_add(struct job *job, struct batch *batch, enum write_kind kind,
                     bool (*add_writes)(struct job *job, struct batch *batch))
{
    struct job_write_retry *retry = &job->write_retry;
    /* After a join or a leave the assignment is different, so it is attempted at once. */
    if (retry->sent_instance_count != HASH_COUNT(job->local.instances))
        retry->suspended_kinds &= ~WRITE_ASSIGNMENT;
    if (retry->suspended_kinds & kind || !add_writes(job, batch))
        return false;
    retry->sent_kind = kind;
    if (kind == WRITE_ASSIGNMENT)
        retry->sent_instance_count = HASH_COUNT(job->local.instances);
    return true;
}

/* Returns the rest of the op's path after the job's data path, a slash and `prefix`; or nullptr. */
static const char *strip_path_prefix(const struct job *job, const struct op *op, const char *prefix)
{
    AUTO_FREE char *start = xasprintf("%s/%s", job->cache.data_path, prefix);
    return strncmp(op->path, start, strlen(start)) == 0 ? op->path + strlen(start) : nullptr;
}

static void pad_update(const struct job *job, struct op *update)
{
    const char *assignment_name = strip_path_prefix(job, update, ASSIGNMENTS_ZNODE "/");
    const char *page_name = strip_path_prefix(job, update, MARKS_ZNODE "/");
    const struct cached_assignment *cached =
        assignment_name ? job_cache_find_assignment(job, assignment_name) : nullptr;
    uint64_t index;
    if (cached)
        pad_record(&update->data, cached->state.data_length);
    else if (page_name && parse_decimal(page_name, &index) && index < job->cache.page_count)
        pad_record(&update->data, job->cache.pages[index].state.data_length);
    else if (strip_path_prefix(job, update, LEADER_ZNODE) && !update->data.length)
        buffer_printf(&update->data, PRI_SESSION, (uint64_t)0);
}

static bool is_padding(const struct job *job)
{
    return job->write_retry.pad_until_ms && job_get_time_ms(job) < job->write_retry.pad_until_ms;
}

void write_retry_pad_batch(const struct job *job, struct batch *batch)
{
    if (!is_padding(job))
        return;
    for (struct op *op = batch->ops; op; op = op->next)
        if (op->kind == OP_SET)
            pad_update(job, op);
}

static void request_writes(struct job *job, unsigned kinds)
{
    if (kinds & WRITE_ASSIGNMENT)
        job_mark_assignment_dirty(job);
    if (kinds & WRITE_LEADER)
        job_request_plan(job);
    if (kinds & WRITE_REPORT)
        job_schedule_report(job, 0);
}

void write_retry_resume(struct job *job)
{
    request_writes(job, job->write_retry.suspended_kinds);
    job->write_retry.suspended_kinds = 0;
}

/* Of the multi that begins at `first`. A batch has multis of marks, and those of `sent_kind`. */
static unsigned get_write_kind(const struct job *job, const struct op *first)
{
    for (const struct op *op = first, *end = get_next_request(first); op != end; op = op->next)
        if (strip_path_prefix(job, op, MARKS_ZNODE "/"))
            return WRITE_MARKS;
    return job->write_retry.sent_kind;
}

/* In the request that begins at `first`; nullptr if there is none. */
static struct op *find_refused_write(struct op *first)
{
    for (struct op *op = first, *end = get_next_request(first); op != end; op = op->next)
        if (op_is_write(op) && op->kind != OP_CHECK && op->result != STORE_RETRIES_EXHAUSTED &&
            store_result_to_error(op->result).code)
            return op;
    return nullptr;
}

/* Fails the joins. The leaves fail only if the multi had no join and the instances are unchanged,
 * since they otherwise get another attempt. */
static void fail_assignment_calls(struct job *job, struct error error)
{
    unsigned old_count = HASH_COUNT(job->local.instances);
    struct instance *instance, *next;
    HASH_ITER (hh, job->local.instances, instance, next)
        if (instance->join_call && instance->join_state == JOIN_PENDING)
            instance_end(instance, error);
    if (old_count == HASH_COUNT(job->local.instances) &&
        old_count == job->write_retry.sent_instance_count)
        calls_fail(&job->pending_leaves, error);
}

void write_retry_apply_batch(struct job *job, struct batch *batch)
{
    bool was_padded = is_padding(job);
    unsigned refused_kinds = 0;
    struct error error = NO_ERROR;
    for (struct op *first = batch->failed_op && job->cache.data_path ? batch->ops : nullptr; first;
         first = get_next_request(first)) {
        struct op *refused = find_refused_write(first);
        if (!refused)
            continue;
        unsigned kind = get_write_kind(job, first);
        bool is_over_quota = refused->result == STORE_OVER_QUOTA;
        if (is_over_quota)
            job->write_retry.pad_until_ms = job_get_time_ms(job) + PADDING_PERIOD_MS;
        if (is_over_quota && !was_padded) {
            request_writes(job, kind);
        } else if (kind == WRITE_GC) {
            /* No refresh completes while garbage remains, so this is an error of the whole job. */
            continue;
        } else {
            refused_kinds |= kind;
            error = store_result_to_error(refused->result);
        }
        /* So that apply_batch() skips its handler. */
        refused->result = STORE_ROLLED_BACK;
    }
    apply_batch(job, batch);

    job->write_retry.suspended_kinds |= refused_kinds & ~WRITE_MARKS;
    if (refused_kinds & WRITE_MARKS) {
        marks_complete_calls(job);
        calls_fail(&job->pending_marks, error);
    }
    if (refused_kinds & WRITE_ASSIGNMENT)
        fail_assignment_calls(job, error);
}
