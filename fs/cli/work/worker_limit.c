#include "fs/cli/work/worker_limit.h"

#include <sys/param.h>

#include "fs/cli/work/event_loop.h"

constexpr int64_t LIMIT_RAISE_INTERVAL_MS = 1000;

size_t worker_limit_get(const struct scheduler *scheduler)
{
    size_t parallel = scheduler->options->parallel;
    return scheduler->worker_limit ? MIN(scheduler->worker_limit, parallel) : parallel;
}

static void on_limit_timer(struct ev_loop *, ev_timer *timer, int)
{
    struct scheduler *scheduler = CONTAINER_OF(timer, struct scheduler, limit_timer);
    scheduler->worker_limit =
        scheduler->worker_limit < scheduler->max_claim_count ? 2 * scheduler->worker_limit : 0;
    if (scheduler->worker_limit)
        timer_start(timer, LIMIT_RAISE_INTERVAL_MS);
}

void worker_limit_lower(struct scheduler *scheduler)
{
    if (!scheduler->worker_limit)
        ev_init(&scheduler->limit_timer, on_limit_timer);
    scheduler->worker_limit = MAX(scheduler->running_count, 1);
    timer_start(&scheduler->limit_timer, LIMIT_RAISE_INTERVAL_MS);
}
