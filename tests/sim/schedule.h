/* A schedule is one run of the simulator: hosts and workloads are set up, up to three bursts of
 * calls and faults are each followed by the quiescent checks, and everything is torn down. */
#pragma once

#include <stdint.h>

#include "tests/sim/coverage.h"

enum schedule_kind {
    SCHEDULE_BARRIER = 1,
    SCHEDULE_GATE = 2,
    SCHEDULE_JOB = 4,
};

struct totals {
    uint64_t schedules, calls, faults, commits, events;
    struct coverage coverage;
};

/* Returns the workloads of the schedule for `seed`, as a mask of enum schedule_kind. */
unsigned schedule_get_kinds(uint64_t seed);
/* Runs the schedule for `seed`, and adds its counts to `totals`. A violation aborts the program. */
void schedule_run(uint64_t seed, struct totals *totals);
