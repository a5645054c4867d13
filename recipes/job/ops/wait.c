#include "recipes/job/ops/wait.h"

#include <errno.h>
#include <sys/param.h>

#include "recipes/job/state/summary.h"
#include "recipes/job/sync/reads.h"

static struct shared_buffer *format_owners(const struct job *job,
                                           const struct instance_summary *summary)
{
    const struct item_list *list = job->cache.list;
    AUTO_FREE const struct entry_ref **owners = summary_get_owners(job, summary);
    struct byte_buffer output = {};
    for (uint32_t i = 0; i < list->count; i++) {
        uint32_t slot = list->order[i];
        if (!bitmap_contains(job->cache.pending, slot) || !owners[slot])
            continue;
        struct item item = item_list_get(list, slot);
        buffer_append(&output, item.bytes, item.length);
        buffer_append_string(&output, "\t");
        buffer_append_line(&output, owners[slot]->entry->name);
    }
    if (!output.length)
        buffer_append_string(&output, "\n");
    return shared_buffer_from(&output);
}

/* Assignments that are all current show one instant. The marks may be a little older, since in a
 * busy job they might never all be current. */
static void complete_ready_waiters(struct job *job)
{
    if (!job_cache_is_current(job, REFRESH_LIST | REFRESH_ASSIGNMENTS, LATEST_SEQUENCE) ||
        !job_cache_is_current(job, REFRESH_MARKS, CACHE_INVALID))
        return;
    AUTO_SUMMARY struct instance_summary summary = summary_create(job);
    if (!summary_is_settled(job, &summary))
        return;
    struct shared_buffer *output = format_owners(job, &summary);
    while (job->ready_waiters)
        call_return_shared_output(job->ready_waiters, output);
    shared_buffer_unref(output);
}

static void complete_done_waiters(struct job *job)
{
    const struct job_cache *cache = &job->cache;
    if (!cache->list->generation ||
        !job_cache_is_current(job, REFRESH_LIST | REFRESH_MARKS, LATEST_SEQUENCE))
        return;
    uint64_t oldest_run = UINT64_MAX;
    bool has_failure = false;
    for (uint32_t i = 0; i < cache->page_count; i++) {
        oldest_run = MIN(oldest_run, cache->pages[i].oldest_run);
        has_failure |= cache->pages[i].has_failure;
    }
    for (struct call *call; (call = job->done_waiters) && call->round_or_run <= oldest_run;) {
        if (has_failure) {
            call_fail(call, EREMOTEIO,
                      "the run ended with failed items; see failed/, "
                      "and remove a mark there to run it again");
        } else {
            struct byte_buffer output = {};
            buffer_printf(&output, "%" PRIu64 "\n", call->round_or_run);
            call_return_output(call, &output);
        }
    }
}

void waits_complete_calls(struct job *job)
{
    if (job->ready_waiters)
        complete_ready_waiters(job);
    if (job->done_waiters)
        complete_done_waiters(job);
}

/* Whether a page lacks a mark for `run`, and a watch will report when that changes. */
static bool has_watched_incomplete_page(const struct job *job, uint64_t run)
{
    const struct job_cache *cache = &job->cache;
    for (uint32_t i = cache->page_count; i--;)
        if (cache->pages[i].oldest_run < run &&
            (i >= cache->metadata.page_count ||
             cache->pages[i].state.invalidated_at == CACHE_VALID))
            return true;
    return false;
}

unsigned waits_get_refresh_flags(const struct job *job)
{
    if (job->ready_waiters)
        return REFRESH_OWNERS;
    if (!job->done_waiters)
        return 0;
    /* While one page is known to be incomplete, changes to the others need not be read. */
    return REFRESH_LIST |
           (has_watched_incomplete_page(job, job->done_waiters->round_or_run) ? 0 : REFRESH_MARKS);
}

static void on_wait_cancelled(struct call *call)
{
    job_update_idle_workers(job_from_call(call));
}

static void begin_wait(struct call *call, struct call **queue)
{
    struct job *job = job_from_call(call);
    if (job->object.runtime->is_stopping) {
        call_fail_at_shutdown(call);
        return;
    }
    call->round_or_run = job->cache.metadata.run;
    call_enqueue(call, queue);
    waits_complete_calls(job);
    /* Waits complete in order, so `call` has completed exactly if the queue is empty. */
    if (!*queue)
        return;
    assert(call->queue == queue);
    /* A wait for `done` shows that the job is a batch; see state/work_stealing.c. */
    job_update_idle_workers(job);
    call->on_cancel = on_wait_cancelled;
    call_wait(call, queue);
}

static void begin_ready_wait(struct call *call)
{
    begin_wait(call, &job_from_call(call)->ready_waiters);
}

static void begin_done_wait(struct call *call)
{
    begin_wait(call, &job_from_call(call)->done_waiters);
}

void job_wait_ready(struct call *call)
{
    call_refresh_then(call, REFRESH_REQUIRE_EXISTS | REFRESH_FENCE | REFRESH_OWNERS,
                      begin_ready_wait);
}

void job_wait_done(struct call *call)
{
    call_refresh_then(call, REFRESH_REQUIRE_EXISTS | REFRESH_FENCE | REFRESH_LIST | REFRESH_MARKS,
                      begin_done_wait);
}
