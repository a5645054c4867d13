#include "recipes/job/ops/retry.h"

#include <errno.h>

#include "recipes/job/state/state.h"

/* A call that begins this soon after a rejection is rejected without retries. */
constexpr int64_t SKIP_RETRY_WINDOW_MS = MAX_STALENESS_MS / 10;

void call_retry_after_delay(struct call *call)
{
    /* Continuations run only while the runtime is connected. */
    [[maybe_unused]] bool is_outage = call_set_lookup_timeout(call, call_retry);
    assert(!is_outage);
}

void call_reject_as_busy(struct call *call, const char *message)
{
    /* A mistaken `rm -r` is rejected once for each item, and must not wait each time. */
    struct job *job = job_from_call(call);
    if (call->started_ms >= job->skip_retry_until_ms && call_retry_if_recent(call))
        return;
    job->skip_retry_until_ms = job_get_time_ms(job) + SKIP_RETRY_WINDOW_MS;
    call_complete_with(call, (struct error){EBUSY, message});
}
