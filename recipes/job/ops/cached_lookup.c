#include "recipes/job/ops/cached_lookup.h"

#include <sys/param.h>

#include "recipes/job/sync/reads.h"

constexpr uint32_t LONG_LIST_ITEM_COUNT = 256;
constexpr int64_t INITIAL_WINDOW_MS = 1000;
constexpr int64_t MAX_CACHE_AGE_MS = MAX_STALENESS_MS / 2;

void call_return_item_listing(struct call *call, struct byte_buffer *names)
{
    struct job *job = job_from_call(call);
    if (job->cache.list->count > LONG_LIST_ITEM_COUNT)
        job->cached_lookup_until_ms = job_get_time_ms(job) + INITIAL_WINDOW_MS;
    call_return_output(call, names);
}

void cached_lookup_extend_window(struct job *job)
{
    int64_t now_ms = job_get_time_ms(job);
    if (now_ms < job->cached_lookup_until_ms)
        job->cached_lookup_until_ms = MAX(job->cached_lookup_until_ms, now_ms + MAX_STALENESS_MS);
}

bool cached_lookup_is_allowed(const struct job *job, unsigned refresh_flags)
{
    int64_t now_ms = job_get_time_ms(job);
    return now_ms < job->cached_lookup_until_ms && job->cache.data_path &&
           !job->cache.is_updating && !job->object.error.code &&
           now_ms - job->cache.refreshed_ms < MAX_CACHE_AGE_MS &&
           job_cache_is_current(job, refresh_flags, LATEST_SEQUENCE);
}
