#include "fs/cli/run/progress.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/common/duration.h"
#include "fs/cli/common/fields.h"
#include "fs/cli/common/file_io.h"
#include "fs/cli/common/thread.h"

constexpr int64_t PROGRESS_DELAY_MS = 1000;
constexpr int64_t REFRESH_INTERVAL_MS = 500;

static struct {
    pthread_mutex_t mutex;
    /* nullptr and 0 while no wait is in progress. */
    char *status_path;
    int64_t started_ms;
    bool has_thread;
} progress = {.mutex = PTHREAD_MUTEX_INITIALIZER};

char *format_wait_progress(const struct byte_buffer *status)
{
    struct byte_buffer description = {};
    AUTO_BUFFER struct byte_buffer names = {}, missing = {};
    uint64_t round = get_field_number(status, "round"), size = get_field_number(status, "size");
    if (field_equals(status, "phase", "running")) {
        size_t count = collect_field_names(status, "member", 1, "running", &names);
        buffer_printf(&description, "%zu of %" PRIu64 " in round %" PRIu64 " %s not finished (%s)",
                      count, size, round, count == 1 ? "has" : "have", buffer_get_string(&names));
    } else if (field_equals(status, "phase", "broken")) {
        collect_field_names(status, "member", 0, nullptr, &names);
        buffer_printf(&description, "round %" PRIu64 " broke, and not all have left it (%s)", round,
                      buffer_get_string(&names));
    } else {
        size_t count = collect_field_names(status, "member", 1, "joined", &names);
        buffer_printf(&description, "%zu of %" PRIu64 " %s joined", count, size,
                      count == 1 ? "has" : "have");
        if (count)
            buffer_printf(&description, " (%s)", names.bytes);
        if (collect_field_names(status, "missing", 0, nullptr, &missing))
            buffer_printf(&description, "; missing: %s", missing.bytes);
        buffer_free(&names);
        if (collect_field_names(status, "member", 1, "finished", &names))
            buffer_printf(&description, "; still in the last round: %s", names.bytes);
    }
    return buffer_detach(&description);
}

static void refresh_progress(void)
{
    pthread_mutex_lock(&progress.mutex);
    int64_t started_ms = progress.started_ms;
    AUTO_FREE char *path = started_ms ? xstrdup(progress.status_path) : nullptr;
    pthread_mutex_unlock(&progress.mutex);
    if (!path || get_clock_ms(CLOCK_MONOTONIC) - started_ms < PROGRESS_DELAY_MS ||
        !can_show_progress())
        return;

    AUTO_BUFFER struct byte_buffer status = {};
    int error = read_file(AT_FDCWD, path, &status);
    AUTO_FREE char *description =
        error ? xstrdup("ZooKeeper is unreachable") : format_wait_progress(&status);
    AUTO_FREE char *line =
        xasprintf("waiting %s: %s",
                  format_duration(get_clock_ms(CLOCK_MONOTONIC) - started_ms).text, description);
    pthread_mutex_lock(&progress.mutex);
    if (progress.started_ms == started_ms)
        show_progress(line);
    pthread_mutex_unlock(&progress.mutex);
}

static void *run_refresh_thread(void *unused)
{
    for (;;) {
        sleep_ms(REFRESH_INTERVAL_MS);
        refresh_progress();
    }
    return unused;
}

void wait_progress_start(const char *barrier_path)
{
    if (!isatty(STDERR_FILENO))
        return;
    wait_progress_stop();
    pthread_mutex_lock(&progress.mutex);
    progress.status_path = xasprintf("%s/status", barrier_path);
    progress.started_ms = get_clock_ms(CLOCK_MONOTONIC);
    progress.has_thread = progress.has_thread || !start_background_thread(run_refresh_thread);
    pthread_mutex_unlock(&progress.mutex);
}

void wait_progress_stop(void)
{
    pthread_mutex_lock(&progress.mutex);
    free(progress.status_path);
    progress.status_path = nullptr;
    progress.started_ms = 0;
    show_progress(nullptr);
    pthread_mutex_unlock(&progress.mutex);
}
