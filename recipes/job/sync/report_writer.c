#include "recipes/job/sync/report_writer.h"

#include <string.h>
#include <sys/param.h>

#include "recipes/job/format/znodes.h"
#include "recipes/job/state/cache.h"
#include "recipes/job/state/reports.h"

/* A longer report loses its last lines. */
constexpr size_t REPORT_MAX_BYTES = (size_t)768 * 1024;
/* A rate limit: each grant makes the whole report due, and separate grants make it longer. */
constexpr size_t REPORT_MAX_BYTES_PER_MS = 256;

bool report_add_write(struct job *job, struct batch *batch)
{
    struct job_local *local = &job->local;
    if (!job_has_stored_assignment(job))
        local->report_due_ms = 0;
    if (!local->report_due_ms || local->has_unapplied_assignment || !job_cache_has_list(job))
        return false;
    local->report_due_ms = MAX(local->report_due_ms, local->report_not_before_ms);
    if (local->report_due_ms > job_get_time_ms(job)) {
        object_schedule_at(&job->object, local->report_due_ms);
        return false;
    }
    local->report_due_ms = 0;

    AUTO_REPORT struct status_report report = reports_build_local(job);
    AUTO_BUFFER struct byte_buffer data = {};
    report_format(&report, &data);
    if (data.length > REPORT_MAX_BYTES) {
        const char *last_newline = memrchr(data.bytes, '\n', REPORT_MAX_BYTES);
        buffer_resize(&data, (size_t)(last_newline - data.bytes));
    }
    local->report_not_before_ms =
        job_get_time_ms(job) + (int64_t)(data.length / REPORT_MAX_BYTES_PER_MS);
    batch_set(batch, ANY_VERSION, &data, "%s/" REPORTS_ZNODE "/%s", job->cache.data_path,
              local->assignment->name);
    return true;
}
