#include "fs/cli/work/progress.h"

#include <inttypes.h>
#include <unistd.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/common/duration.h"
#include "fs/cli/common/fields.h"
#include "fs/cli/common/file_io.h"
#include "fs/cli/work/event_loop.h"
#include "fs/cli/work/thread_pool.h"

constexpr int64_t REFRESH_INTERVAL_MS = 250;

/* Records `latest`, and returns the items per second, or 0 if there are too few samples. */
static double update_rate(struct progress *progress, uint64_t run, struct sample latest)
{
    const struct sample *last =
        &progress->samples[(progress->sample_count - 1) % MAX_PROGRESS_SAMPLES];
    if (progress->sample_count &&
        (run != progress->run || latest.marked_count < last->marked_count))
        progress->sample_count = 0;
    progress->run = run;
    /* Only changes are kept, so the window is as long as slow items need. */
    if (!progress->sample_count || latest.marked_count > last->marked_count)
        progress->samples[progress->sample_count++ % MAX_PROGRESS_SAMPLES] = latest;
    const struct sample *first =
        &progress->samples[progress->sample_count > MAX_PROGRESS_SAMPLES
                               ? progress->sample_count % MAX_PROGRESS_SAMPLES
                               : 0];
    int64_t span_ms = latest.time_ms - first->time_ms;
    return span_ms > 0
               ? (double)(latest.marked_count - first->marked_count) * 1000 / (double)span_ms
               : 0;
}

char *format_progress_line(struct progress *progress, const struct byte_buffer *progress_text,
                           int64_t now_ms)
{
    uint64_t item_count = get_field_number(progress_text, "items"),
             failed_count = get_field_number(progress_text, "failed");
    uint64_t marked_count = get_field_number(progress_text, "finished") + failed_count;
    if (!item_count)
        return xstrdup("waiting for a list of items");
    struct byte_buffer line = {};
    buffer_printf(&line, "%" PRIu64 "/%" PRIu64 " done, %" PRIu64 " running, %" PRIu64 " failed",
                  marked_count - failed_count, item_count,
                  get_field_number(progress_text, "running"), failed_count);
    double rate = update_rate(progress, get_field_number(progress_text, "run"),
                              (struct sample){now_ms, marked_count});
    if (rate > 0 && marked_count < item_count) {
        double remaining_s = (double)(item_count - marked_count) / rate;
        double displayed_rate = rate < 1 ? rate * 60 : rate;
        buffer_printf(&line, ", %.*f/%s, %s left", displayed_rate < 10, displayed_rate,
                      rate < 1 ? "min" : "s",
                      format_duration((int64_t)(remaining_s + 1) * 1000).text);
    }
    return buffer_detach(&line);
}

static struct {
    const struct object_directory *job;
    struct progress progress;
    struct byte_buffer progress_text;
    bool is_stopped;
    ev_timer timer;
    struct blocking_call blocking_call;
} display;

static int read_progress(struct blocking_call *)
{
    return read_file(display.job->fd, ".progress", &display.progress_text);
}

static void on_progress_read(struct blocking_call *, int error)
{
    if (display.is_stopped)
        return;
    AUTO_FREE char *line = error ? xstrdup("ZooKeeper is unreachable")
                                 : format_progress_line(&display.progress, &display.progress_text,
                                                        get_clock_ms(CLOCK_MONOTONIC));
    if (can_show_progress())
        show_progress(line);
    timer_start(&display.timer, REFRESH_INTERVAL_MS);
}

static void on_refresh_timer(struct ev_loop *, ev_timer *, int)
{
    blocking_call_submit(&display.blocking_call);
}

void progress_start(const struct object_directory *job)
{
    if (!isatty(STDERR_FILENO))
        return;
    display.job = job;
    display.blocking_call =
        (struct blocking_call){.run = read_progress, .on_complete = on_progress_read};
    ev_init(&display.timer, on_refresh_timer);
    blocking_call_submit(&display.blocking_call);
}

void progress_stop(void)
{
    display.is_stopped = true;
    show_progress(nullptr);
}
