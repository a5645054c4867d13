#include "fs/cli/work/setup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/common/fields.h"
#include "fs/cli/common/file_io.h"
#include "fs/cli/process/signals.h"
#include "fs/cli/work/item_input.h"
#include "fs/cli/work/schedule.h"
#include "fs/cli/work/start.h"

static const struct object_type job_type = {"job", "jobs", ".progress"};

static int clear_failed_marks(const struct object_directory *job)
{
    AUTO_BUFFER struct byte_buffer marks = {};
    int error = read_directory(job->fd, "failed", &marks);
    for (char *cursor = marks.bytes, *mark; !error && (mark = read_next_line(&cursor));) {
        AUTO_FREE char *path = xasprintf("failed/%s", mark);
        if (unlinkat(job->fd, path, 0) < 0 && errno != ENOENT)
            error = errno;
    }
    return error;
}

static void open_job(struct instance *instance, const char *path)
{
    struct object_directory *job = &instance->job;
    int error;
    while (
        instance_prepare_retry(instance, error = object_directory_try_open(job, &job_type, path)))
        object_directory_close(job);
    if (error)
        die("cannot open %s: %s", path,
            error == ENOENT ? "the job was removed" : describe_error(error));
    AUTO_BUFFER struct byte_buffer status = {};
    RETRY_ON_EINTR(error, object_directory_read_mount(job, &status), false);
    instance->session_timeout_ms = (int64_t)get_field_number(&status, "session_timeout_ms");
    if (error || !instance->session_timeout_ms)
        die("cannot read the status of the mount that %s is on; give the job's path below the "
            "whole mount",
            path);
}

/* Warns if the job has fewer pending items than the user may expect. */
static void warn_about_job_state(const struct object_directory *job,
                                 const struct work_options *options)
{
    bool has_list = options->items || options->items_from;
    AUTO_BUFFER struct byte_buffer progress_text = {};
    if ((has_list && options->mode != MODE_ONCE) || read_file(job->fd, ".progress", &progress_text))
        return;
    uint64_t run = get_field_number(&progress_text, "run"),
             item_count = get_field_number(&progress_text, "items");
    uint64_t finished_count = get_field_number(&progress_text, "finished");
    if (!item_count && !has_list && options->retries_failed)
        die("job %s has no items to retry; check its name", job->name);
    if (!item_count && !has_list)
        print_error("job %s has no items so far; give --items, or write them to %s/items",
                    job->name, job->path);
    if (finished_count && options->mode == MODE_ONCE)
        print_error(
            "%" PRIu64 " of %" PRIu64 " items %s already finished in run %" PRIu64 " of job %s",
            finished_count, item_count, finished_count == 1 ? "was" : "were", run, job->name);
}

void prepare_job(struct instance *instance, const struct work_options *options)
{
    instance->options = options;
    if (options->items || options->items_from)
        item_input_read(options, &instance->requested_items);
    open_job(instance, options->path);
    AUTO_FREE char *name = options->name ? xstrdup(options->name)
                                         : object_directory_create_default_name(&instance->job);
    instance->path = xasprintf("instances/%s", name);
    instance->name = strchr(instance->path, '/') + 1;
}

static int open_or_die(const struct instance *instance, int directory_fd, const char *name,
                       int flags)
{
    int fd = (int)TEMP_FAILURE_RETRY(openat(directory_fd, name, flags | O_CLOEXEC, 0666));
    if (fd < 0)
        object_directory_die(&instance->job, "join", instance->path, errno);
    return fd;
}

void join_job(struct instance *instance)
{
    const struct work_options *options = instance->options;
    int job_fd = instance->job.fd;
    instance->finished_fd = open_or_die(instance, job_fd, "finished", O_PATH);
    instance->failed_fd = open_or_die(instance, job_fd, "failed", O_PATH);
    uint64_t run = options->mode == MODE_EVERY ? schedule_find_first_run(instance) : options->run;
    int request_fd = submit_start_request(instance, run);
    instance->shards_fd = open_or_die(instance, job_fd, instance->path, O_PATH);
    instance->lock_fd = open_or_die(instance, instance->shards_fd, ".lock", O_RDONLY | O_CREAT);
    while (flock(instance->lock_fd, LOCK_EX | LOCK_NB) < 0)
        if (!instance_prepare_retry(instance, errno))
            object_directory_die(&instance->job, "join", instance->path, errno);
    close(request_fd);

    int error = 0;
    if (options->retries_failed)
        RETRY_ON_EINTR(error, clear_failed_marks(&instance->job), false);
    if (error)
        object_directory_die(&instance->job, "retry the failed items of", "failed", error);
    warn_about_job_state(&instance->job, options);
    instance->events_fd = open_or_die(instance, instance->shards_fd, ".events", O_RDONLY);
}
