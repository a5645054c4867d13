#include "fs/cli/work/once.h"

#include <errno.h>
#include <inttypes.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/common/duration.h"
#include "fs/cli/common/fields.h"
#include "fs/cli/common/file_io.h"
#include "fs/cli/process/signals.h"
#include "fs/cli/work/item_input.h"
#include "fs/cli/work/thread_pool.h"
#include "recipes/base/fields.h"

static struct {
    const struct object_directory *job;
    const struct byte_buffer *requested_items;
    /* How many of `requested_items` another writer removed from the job's list before the run was
     * done. */
    size_t missing_count;
    void (*on_end)(int error);
    struct blocking_call blocking_call;
    int64_t started_ms;
    /* An open `done` file keeps referring to the same run. */
    int done_fd;
    bool has_failures;
    /* The run that was awaited, and the job's `.progress` and failed items just after it. */
    uint64_t run;
    struct byte_buffer progress_text, failed_items;
} batch;

void once_list_failed_items(const struct object_directory *job, struct byte_buffer *items)
{
    AUTO_BUFFER struct byte_buffer files = {};
    read_directory(job->fd, "failed", &files);
    struct name_summary list = {.buffer = items};
    for (char *cursor = files.bytes, *file; (file = read_next_line(&cursor));) {
        AUTO_FREE char *item = item_from_file_name(file);
        name_summary_add(&list, item);
    }
    name_summary_end(&list);
}

static int count_missing_items(void)
{
    AUTO_BUFFER struct byte_buffer job_items = {};
    int error;
    RETRY_ON_EINTR(error, read_file(batch.job->fd, "items", &job_items), false);
    batch.missing_count = item_input_count_missing(batch.requested_items, &job_items);
    return error;
}

static int wait_for_done(struct blocking_call *)
{
    AUTO_BUFFER struct byte_buffer content = {};
    int error = wait_for_file(batch.job->fd, "done", &batch.done_fd, &content);
    if (error && error != EREMOTEIO)
        return error;
    char *cursor = content.bytes;
    const char *run = read_next_line(&cursor);
    uint64_t run_number;
    if (run && parse_decimal(run, &run_number))
        batch.run = run_number;
    batch.has_failures = error;
    read_file(batch.job->fd, ".progress", &batch.progress_text);
    if (error)
        once_list_failed_items(batch.job, &batch.failed_items);
    return !error && batch.requested_items->length ? count_missing_items() : error;
}

static void on_done(struct blocking_call *, int error)
{
    batch.on_end(error);
}

void once_start(const struct instance *instance, void (*on_end)(int error))
{
    batch.run = instance->first_run;
    batch.requested_items = &instance->requested_items;
    batch.job = &instance->job;
    batch.on_end = on_end;
    batch.started_ms = get_clock_ms(CLOCK_MONOTONIC);
    batch.done_fd = -1;
    batch.blocking_call = (struct blocking_call){.run = wait_for_done, .on_complete = on_done};
    blocking_call_submit(&batch.blocking_call);
}

int once_print_summary(size_t local_finished_count)
{
    if (batch.missing_count) {
        print_error(
            "the list of job %s was changed meanwhile, so %zu of the items given here may not "
            "have run; give each list a job of its own",
            batch.job->name, batch.missing_count);
        return EXIT_INTERNAL_ERROR;
    }
    const struct byte_buffer *progress_text = &batch.progress_text;
    AUTO_BUFFER struct byte_buffer line = {};
    buffer_printf(&line, "run %" PRIu64 " of job %s %s after %s", batch.run, batch.job->name,
                  batch.has_failures ? "failed" : "is done",
                  format_duration(get_clock_ms(CLOCK_MONOTONIC) - batch.started_ms).text);
    /* Another host may have begun the next run, or a retry, already. */
    if (get_field_number(progress_text, "run") == batch.run &&
        !get_field_number(progress_text, "pending")) {
        buffer_printf(&line, ": %" PRIu64 " finished (%zu here)",
                      get_field_number(progress_text, "finished"), local_finished_count);
        if (batch.failed_items.length)
            buffer_printf(&line, ", %" PRIu64 " failed (%s); --retry-failed tries those again",
                          get_field_number(progress_text, "failed"), batch.failed_items.bytes);
    }
    print_error("%s", line.bytes);
    return batch.has_failures ? EXIT_OTHERS_FAILED : 0;
}
