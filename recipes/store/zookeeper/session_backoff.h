/* Limits how fast sessions are opened. Each costs the ensemble two commits, and one that is
 * abandoned lives until it expires. */
#pragma once

#include <stdint.h>

/* Zero is the initial state. */
struct session_backoff {
    /* Of the sessions opened since the last long interval without one. */
    unsigned session_count;
    int64_t last_opened_ms;
};

/* Returns when the next session may be opened. The first `burst_count` have no delay; after those
 * the delay doubles up to `max_delay_ms`. */
int64_t session_backoff_get_deadline(const struct session_backoff *backoff, unsigned burst_count,
                                     int64_t max_delay_ms);
/* Call when a server has granted a new session. */
void session_backoff_record(struct session_backoff *backoff, int64_t now_ms);
