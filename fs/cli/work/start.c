#include "fs/cli/work/start.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/common/duration.h"
#include "fs/cli/common/fields.h"
#include "fs/cli/common/file_io.h"
#include "fs/cli/work/command.h"
#include "fs/cli/work/once.h"
#include "recipes/job/ops/start_plan.h"

constexpr int64_t NAME_RETRY_INTERVAL_MS = 100;
/* A session expires up to one of the server's ticks late, and a stock tick is this long. */
constexpr int64_t MAX_EXPIRY_DELAY_MS = 2000;

static const enum job_mode job_modes[] = {
    [MODE_CONTINUOUS] = JOB_MODE_SERVICE,
    [MODE_ONCE] = JOB_MODE_BATCH,
    [MODE_EVERY] = JOB_MODE_SCHEDULE,
};

static int write_request(const struct instance *instance, uint64_t run)
{
    const struct work_options *options = instance->options;
    struct start_request request = {
        .mode = job_modes[options->mode],
        .run = run,
        .command_hash = options->mode == MODE_CONTINUOUS ? 0 : hash_command_template(options),
        .starts_next_run = options->starts_next_run,
        .retries_failed = options->retries_failed,
        .keeps_items = options->keeps_items,
        .has_list = options->items || options->items_from,
    };
    if (strlen(instance->name) > NAME_MAX_BYTES)
        die("the default name %s is too long; choose another with --name", instance->name);
    memcpy(request.name, instance->name, strlen(instance->name) + 1);
    AUTO_BUFFER struct byte_buffer fields = {};
    start_request_format(&request, &fields);

    int request_fd =
        (int)TEMP_FAILURE_RETRY(openat(instance->job.fd, ".start", O_RDWR | O_CLOEXEC));
    int error = request_fd < 0 ? errno : write_all(request_fd, fields.bytes, fields.length);
    if (!error)
        error = write_all(request_fd, buffer_get_string(&instance->requested_items),
                          instance->requested_items.length);
    if (error)
        object_directory_die(&instance->job, "join", ".start", error);
    return request_fd;
}

/* A name that is in use may be that of a crashed host, whose session has yet to expire. */
static void read_response(struct instance *instance, int request_fd, struct byte_buffer *response)
{
    int64_t timeout_ms = instance->session_timeout_ms + MAX_EXPIRY_DELAY_MS, deadline_ms = 0;
    for (int error; (error = read_all(request_fd, response));) {
        if (instance_prepare_retry(instance, error))
            continue;
        if (error != EEXIST)
            object_directory_die(&instance->job, "join", ".start", error);
        if (!deadline_ms)
            deadline_ms = get_clock_ms(CLOCK_MONOTONIC) + timeout_ms;
        if (get_clock_ms(CLOCK_MONOTONIC) >= deadline_ms)
            die("the name %s is still in use in job %s after %s; choose another with --name",
                instance->name, instance->job.name, format_duration(timeout_ms).text);
        sleep_ms(NAME_RETRY_INTERVAL_MS);
    }
}

static enum start_outcome parse_outcome(const struct byte_buffer *response)
{
    enum start_outcome outcome = 0;
    while (outcome < START_OUTCOME_COUNT &&
           !field_equals(response, "outcome", start_outcome_format(outcome)))
        outcome++;
    return outcome;
}

[[noreturn]] static void exit_for_failed_run(const struct object_directory *job,
                                             const struct byte_buffer *response)
{
    AUTO_BUFFER struct byte_buffer items = {};
    once_list_failed_items(job, &items);
    print_error("run %" PRIu64 " of job %s has ended already, so nothing was started: %" PRIu64
                " finished, %" PRIu64 " failed (%s); --retry-failed tries those again, and "
                "--run next starts a new run",
                get_field_number(response, "run"), job->name,
                get_field_number(response, "finished"), get_field_number(response, "failed"),
                buffer_get_string(&items));
    exit(EXIT_OTHERS_FAILED);
}

[[noreturn]] static void exit_for_rejection(const struct instance *instance,
                                            const struct byte_buffer *response)
{
    const struct object_directory *job = &instance->job;
    const struct work_options *options = instance->options;
    uint64_t run = get_field_number(response, "run");
    uint64_t marked_count =
        get_field_number(response, "finished") + get_field_number(response, "failed");
    AUTO_FREE char *mode = get_field_string(response, "mode");
    switch (parse_outcome(response)) {
    case START_OTHER_MODE:
        die("job %s is running as a %s, so it cannot run as a %s too; stop its instances, or use "
            "another job",
            job->name, mode, job_mode_format(job_modes[options->mode]));
    case START_HAS_MARKS:
        die("a batch has marked %" PRIu64 " of the items of job %s, so a service would run no "
            "worker for those; use another job, or write next to %s/run to make them pending",
            marked_count, job->name, job->path);
    case START_RUN_OUT_OF_RANGE:
        die("cannot start that run of job %s, which is at run %" PRIu64 " already; run numbers "
            "only rise, unless you write 'reset N' to %s/run",
            job->name, run, job->path);
    case START_HAS_INSTANCES:
        die("cannot start the next run of job %s while run %" PRIu64 " has instances; wait until "
            "they have exited, or join them with --run %" PRIu64,
            job->name, run, run);
    case START_OTHER_COMMAND:
        die("a different command has processed %" PRIu64 " of the items in run %" PRIu64
            " of job %s; give --run next to process every item with this one, or --run %" PRIu64
            " to process only the rest",
            marked_count, run, job->name, run);
    case START_RUN_FINISHED:
        die("run %" PRIu64 " of job %s is complete, so nothing was started; give --run next to "
            "process every item again, or --run %" PRIu64 " to process only new items%s",
            run, job->name, run,
            options->items || options->items_from
                ? ""
                : " (a list on standard input needs --items-from -)");
    case START_RUN_FAILED:
        exit_for_failed_run(job, response);
    case START_EMPTY_LIST:
        print_error(
            "the list is empty, so job %s is left as it is; to drop its items, empty %s/items",
            job->name, job->path);
        exit(options->mode == MODE_ONCE ? 0 : EXIT_INTERNAL_ERROR);
    default:
        die("cannot join job %s: the mount's response is unknown; use the same version of coordfs "
            "as the mount",
            job->name);
    }
}

int submit_start_request(struct instance *instance, uint64_t run)
{
    int request_fd = write_request(instance, run);
    AUTO_BUFFER struct byte_buffer response = {};
    read_response(instance, request_fd, &response);
    if (parse_outcome(&response) != START_JOINED)
        exit_for_rejection(instance, &response);
    instance->first_run = get_field_number(&response, "run");
    /* `list unused` means that the job kept its own list, as under --keep-items, so there is
     * nothing to compare with the job's items at the end. */
    if (!field_equals(&response, "list", "used"))
        buffer_free(&instance->requested_items);
    return request_fd;
}
