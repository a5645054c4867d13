#include "fs/cli/work/backoff.h"

#include <sys/param.h>

constexpr int64_t MIN_START_INTERVAL_MS = 1000;
constexpr int64_t INITIAL_FAILURE_BACKOFF_MS = 250;
constexpr int64_t MAX_FAILURE_BACKOFF_MS = 30000;
constexpr int64_t INITIAL_ERROR_BACKOFF_MS = 10;
constexpr int64_t MAX_ERROR_BACKOFF_MS = 1000;

static int64_t get_backoff_ms(int64_t delay_ms, unsigned attempt_count, int64_t max_delay_ms)
{
    for (; attempt_count > 1 && delay_ms < max_delay_ms; attempt_count--)
        delay_ms *= 2;
    return MIN(delay_ms, max_delay_ms);
}

int64_t get_restart_delay_ms(int64_t lifetime_ms)
{
    return MAX(MIN_START_INTERVAL_MS - lifetime_ms, 0);
}

int64_t get_failure_backoff_ms(unsigned failure_count)
{
    return get_backoff_ms(INITIAL_FAILURE_BACKOFF_MS, failure_count, MAX_FAILURE_BACKOFF_MS);
}

int64_t get_error_backoff_ms(unsigned error_count)
{
    return get_backoff_ms(INITIAL_ERROR_BACKOFF_MS, error_count, MAX_ERROR_BACKOFF_MS);
}
