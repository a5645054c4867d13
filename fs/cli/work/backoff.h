/* The delays before `work` retries a shard. Counts start at 1. */
#pragma once

#include <stdint.h>

/* A service's worker that ran for this long resets its shard's failure count. */
constexpr int64_t HEALTHY_LIFETIME_MS = 10000;

/* After a service's worker has exited with status 0. */
int64_t get_restart_delay_ms(int64_t lifetime_ms);
/* After a worker has failed. */
int64_t get_failure_backoff_ms(unsigned failure_count);
/* After a transient error of a claim, a start or a mark. */
int64_t get_error_backoff_ms(unsigned error_count);
