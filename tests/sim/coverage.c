/* Records and reports the coverage goals. */
#include "tests/sim/coverage.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const descriptions[GOAL_COUNT] = {
    [GOAL_ROUND_PAST_16] = "a successful round of more than 16 members",
    [GOAL_ROUND_PAST_64] = "a successful round of more than 64 members",
    [GOAL_OWNERS_PAST_4] = "more than 4 instances that own shards",
    [GOAL_ASSIGNMENT_PAST_64] = "more than 64 instances on one mount",
    [GOAL_DEAD_ASSIGNMENT_PAST_64] = "a session that ends with more than 64 instances",
    [GOAL_MARK_PAGES_PAST_2] = "marks on more than 2 pages",
    [GOAL_FAILED_READ] = "a failed read",
    [GOAL_FAILED_MOUNT_LISTING] = "a failed listing of mounts/",
    [GOAL_QUOTA_REJECTION] = "a write that a quota rejects",
    [GOAL_SHORTER_TIMEOUT] = "a session resumed with a shorter timeout",
    [GOAL_LONGER_TIMEOUT] = "a session resumed with a longer timeout",
    [GOAL_EXPIRED_SESSION_WRITE] = "a write that reaches the leader after its session has expired",
};

static bool reached_goals[GOAL_COUNT];

void coverage_record(enum coverage_goal goal, bool is_reached)
{
    reached_goals[goal] |= is_reached;
}

void coverage_collect(struct coverage *coverage)
{
    for (int goal = 0; goal < GOAL_COUNT; goal++) {
        coverage->schedule_counts[goal] += reached_goals[goal];
        reached_goals[goal] = false;
    }
}

bool coverage_report(const struct coverage *coverage)
{
    bool is_complete = true;
    for (int goal = 0; goal < GOAL_COUNT; goal++) {
        uint64_t count = coverage->schedule_counts[goal];
        printf("%s%" PRIu64 " schedules had %s\n", count ? "" : "NOT COVERED: ", count,
               descriptions[goal]);
        is_complete &= count > 0;
    }
    return is_complete;
}
