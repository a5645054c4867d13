#include "fs/cli/work/schedule.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/common/duration.h"
#include "fs/cli/common/fields.h"
#include "fs/cli/common/file_io.h"
#include "fs/cli/work/event_loop.h"
#include "fs/cli/work/thread_pool.h"

constexpr int64_t RETRY_INTERVAL_MS = 500;
/* The ensemble's clock and the run can be changed, and timers stop during suspension. */
constexpr int64_t MAX_WAIT_MS = 10000;
/* How far a run can be ahead after an election, since the servers' clocks differ. */
constexpr int64_t REPORTED_LEAD_MS = 1000;
constexpr int64_t FATAL_LEAD_MS = 60000;

struct clock_sample {
    /* The ensemble's time, and the job's run just before it. */
    uint64_t time_ms, run;
    /* CLOCK_MONOTONIC just after it, so that a wait that counts from here never ends early. */
    int64_t local_ms;
};

static struct {
    const struct instance *instance;
    int64_t period_ms;
    struct clock_sample sample;
    /* What has been reported since the last attempt without that problem. */
    int reported_error;
    uint64_t reported_run;
    ev_timer timer;
    struct blocking_call blocking_call;
} schedule;

static int read_clock(const struct object_directory *job, struct clock_sample *sample)
{
    AUTO_BUFFER struct byte_buffer fields = {};
    int error = read_file(job->fd, ".clock", &fields);
    *sample =
        (struct clock_sample){get_field_number(&fields, "time_ms"),
                              get_field_number(&fields, "run"), get_clock_ms(CLOCK_MONOTONIC)};
    return error;
}

static uint64_t get_latest_tick(const struct clock_sample *sample, int64_t period_ms)
{
    return sample->time_ms - sample->time_ms % (uint64_t)period_ms;
}

static char *describe_future_run(const struct object_directory *job,
                                 const struct clock_sample *sample)
{
    return xasprintf("job %s is at run %" PRIu64
                     " already, which is in the future by the ensemble's "
                     "clock (%" PRIu64 "), so no tick before then starts a run; write 'reset 1' to "
                     "%s/run",
                     job->name, sample->run, sample->time_ms, job->path);
}

uint64_t schedule_find_first_run(struct instance *instance)
{
    struct clock_sample sample;
    for (int error; (error = read_clock(&instance->job, &sample));)
        if (!instance_prepare_retry(instance, error))
            object_directory_die(&instance->job, "start a run of", ".clock", error);
    if (sample.run > sample.time_ms + FATAL_LEAD_MS)
        die("%s", describe_future_run(&instance->job, &sample));
    return get_latest_tick(&sample, instance->options->period_ms);
}

static int report_result(const char *file, int error)
{
    const struct object_directory *job = &schedule.instance->job;
    /* `work` reports these itself, when its instance ends. */
    bool has_job_ended = error == ENOENT || error == ENOTCONN || error == ECONNABORTED;
    if (error == EINTR || has_job_ended)
        return error;
    if (error && error != schedule.reported_error) {
        AUTO_FREE char *cause = object_directory_get_error_message(job, file, error);
        print_error("cannot start a run of job %s, and will keep trying: %s", job->name, cause);
    }
    schedule.reported_error = error;
    return error;
}

static bool is_run_in_future(void)
{
    return schedule.sample.run > schedule.sample.time_ms + REPORTED_LEAD_MS;
}

static int start_run_if_due(struct blocking_call *)
{
    const struct object_directory *job = &schedule.instance->job;
    int error = read_clock(job, &schedule.sample);
    if (error)
        return report_result(".clock", error);
    if (is_run_in_future() && schedule.sample.run != schedule.reported_run) {
        AUTO_FREE char *message = describe_future_run(job, &schedule.sample);
        print_error("%s", message);
    }
    schedule.reported_run = is_run_in_future() ? schedule.sample.run : 0;

    uint64_t tick = get_latest_tick(&schedule.sample, schedule.period_ms);
    AUTO_FREE char *value = xasprintf("%" PRIu64 "\n", tick);
    if (tick > schedule.sample.run)
        error = write_file(job->fd, "run", value);
    /* With ERANGE, another instance has started a later run. */
    return report_result("run", error == ERANGE ? 0 : error);
}

static void schedule_next_tick(struct blocking_call *, int error)
{
    const struct clock_sample *sample = &schedule.sample;
    int64_t next_tick_ms = sample->local_ms + schedule.period_ms -
                           (int64_t)(sample->time_ms % (uint64_t)schedule.period_ms);
    int64_t wait_ms = MAX(next_tick_ms - get_clock_ms(CLOCK_MONOTONIC), 0);
    timer_start(&schedule.timer,
                error || is_run_in_future() ? RETRY_INTERVAL_MS : MIN(wait_ms, MAX_WAIT_MS));
}

static void on_tick_timer(struct ev_loop *, ev_timer *, int)
{
    blocking_call_submit(&schedule.blocking_call);
}

void schedule_start(const struct instance *instance, int64_t period_ms)
{
    schedule.instance = instance;
    schedule.period_ms = period_ms;
    schedule.blocking_call =
        (struct blocking_call){.run = start_run_if_due, .on_complete = schedule_next_tick};
    ev_init(&schedule.timer, on_tick_timer);
    blocking_call_submit(&schedule.blocking_call);
}
