/* The schedule by which SIGKILL is repeated for a process tree. */
#pragma once

#include <stdint.h>

/* A process can fork between a snapshot and its SIGKILL, so SIGKILL is repeated until the tree is
 * empty. Returns the delay after attempt number `kill_count`, counted from 1. */
int64_t get_kill_retry_delay_ms(unsigned kill_count);

/* So many attempts take about 10 seconds. */
constexpr int UNRESPONSIVE_KILL_COUNT = 16;

/* For a tree that is not empty after UNRESPONSIVE_KILL_COUNT attempts. */
void report_unresponsive_process(void);
