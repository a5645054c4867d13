#include "recipes/job/ops/status.h"

#include <stdlib.h>
#include <string.h>

#include "recipes/job/state/reports.h"

constexpr unsigned STATUS_REFRESH_FLAGS = REFRESH_REQUIRE_EXISTS | REFRESH_OWNERS | REFRESH_REPORTS;

static void format_progress(const struct job *job, const struct instance_summary *summary,
                            struct byte_buffer *output)
{
    buffer_printf(output, "kind job\nrun %" PRIu64 "\nitems %" PRIu32 "\ninstances %zu\n",
                  job->cache.metadata.run, job->cache.list->count, summary->instance_count);
    buffer_printf(output, "pending %" PRIu32 "\nrunning %" PRIu32 "\n", summary->marks.pending,
                  reports_count_running(job));
    buffer_printf(output, "finished %" PRIu32 "\nfailed %" PRIu32 "\nsettled %s\n",
                  summary->marks.finished, summary->marks.failed,
                  summary_is_settled(job, summary) ? "yes" : "no");
}

static int compare_by_name(const void *left, const void *right)
{
    return strverscmp(((const struct entry_ref *)left)->entry->name,
                      ((const struct entry_ref *)right)->entry->name);
}

/* The columns are the file name, the owner, the token and the state. `owner` may be nullptr. */
static void format_item(const struct job *job, uint32_t slot, const struct entry_ref *owner,
                        struct shard_status status, struct byte_buffer *output)
{
    buffer_append_string(output, "item ");
    buffer_append_string(output, item_file_name(item_list_get(job->cache.list, slot)).string);
    if (!bitmap_contains(job->cache.pending, slot)) {
        buffer_append_line(output, job_get_mark(job, slot).is_failure ? "\t-\t-\tfailed"
                                                                      : "\t-\t-\tfinished");
        return;
    }
    if (!owner) {
        buffer_append_line(output, "\t-\t-\tunassigned");
        return;
    }
    const char *state = status.is_claimed ? "running" : "idle";
    if (status.is_revoking || owner->entry->is_draining)
        state = "draining";
    if (status.token)
        buffer_printf(output, "\t%s\t%" PRIu64 "\t%s\n", owner->entry->name, status.token, state);
    else
        buffer_printf(output, "\t%s\t-\t%s\n", owner->entry->name, state);
}

static void return_status(struct call *call)
{
    const struct job *job = job_from_call(call);
    if (!reports_are_current(job) && call_retry_if_recent(call))
        return;
    AUTO_SUMMARY struct instance_summary summary = summary_create(job);
    struct byte_buffer output = {};
    format_progress(job, &summary, &output);
    qsort(summary.instances, summary.instance_count, sizeof *summary.instances, compare_by_name);
    for (size_t i = 0; i < summary.instance_count; i++) {
        const struct entry_ref *instance = &summary.instances[i];
        buffer_printf(&output, "instance %s\t%s\t%s\t%" PRIu32 "\n", instance->entry->name,
                      instance->entry->is_draining ? "draining" : "active",
                      instance->cached->assignment.host, instance->pending_count);
    }
    AUTO_FREE const struct entry_ref **owners = summary_get_owners(job, &summary);
    AUTO_FREE struct shard_status *statuses = reports_get_statuses(job, owners);
    for (uint32_t i = 0; i < job->cache.list->count; i++) {
        uint32_t slot = job->cache.list->order[i];
        format_item(job, slot, owners[slot], statuses[slot], &output);
    }
    call_return_output(call, &output);
}

void job_read_status(struct call *call)
{
    call_refresh_then(call, STATUS_REFRESH_FLAGS, return_status);
}

static void return_progress(struct call *call)
{
    const struct job *job = job_from_call(call);
    AUTO_SUMMARY struct instance_summary summary = summary_create(job);
    struct byte_buffer output = {};
    format_progress(job, &summary, &output);
    call_return_output(call, &output);
}

void job_read_progress(struct call *call)
{
    call_refresh_then(call, STATUS_REFRESH_FLAGS, return_progress);
}
