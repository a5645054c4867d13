#include "recipes/store/zookeeper/session_backoff.h"

#include <sys/param.h>

constexpr int64_t INITIAL_DELAY_MS = 250;
constexpr unsigned MAX_EXPONENT = 6;
/* The backoff is reset if no session is opened for this long. */
constexpr int64_t RESET_INTERVAL_MS = 60'000;
static_assert(INITIAL_DELAY_MS << MAX_EXPONENT < RESET_INTERVAL_MS);

int64_t session_backoff_get_deadline(const struct session_backoff *backoff, unsigned burst_count,
                                     int64_t max_delay_ms)
{
    if (backoff->session_count < burst_count)
        return 0;
    unsigned exponent = MIN(backoff->session_count - burst_count, MAX_EXPONENT);
    return backoff->last_opened_ms + MIN(INITIAL_DELAY_MS << exponent, max_delay_ms);
}

void session_backoff_record(struct session_backoff *backoff, int64_t now_ms)
{
    if (now_ms - backoff->last_opened_ms > RESET_INTERVAL_MS)
        backoff->session_count = 0;
    backoff->session_count++;
    backoff->last_opened_ms = now_ms;
}
