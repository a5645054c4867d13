/* Counts how often the schedules reach the states that only a large schedule or a particular fault
 * produces, so that a change to the workloads or the faults cannot silently stop reaching one. */
#pragma once

#include <stdint.h>

enum coverage_goal {
    GOAL_ROUND_PAST_16,
    GOAL_ROUND_PAST_64,
    GOAL_OWNERS_PAST_4,
    GOAL_ASSIGNMENT_PAST_64,
    GOAL_DEAD_ASSIGNMENT_PAST_64,
    GOAL_MARK_PAGES_PAST_2,
    GOAL_FAILED_READ,
    GOAL_FAILED_MOUNT_LISTING,
    GOAL_QUOTA_REJECTION,
    GOAL_SHORTER_TIMEOUT,
    GOAL_LONGER_TIMEOUT,
    GOAL_EXPIRED_SESSION_WRITE,
    GOAL_COUNT,
};

struct coverage {
    /* The number of schedules that reached each goal. */
    uint64_t schedule_counts[GOAL_COUNT];
};

/* Records that the current schedule has reached `goal`, if `is_reached`. */
void coverage_record(enum coverage_goal goal, bool is_reached);
/* Adds the goals of the current schedule to `coverage`, and clears them for the next schedule. */
void coverage_collect(struct coverage *coverage);
/* Prints each goal's count. Returns false if a count is 0. */
[[nodiscard]] bool coverage_report(const struct coverage *coverage);
