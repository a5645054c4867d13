/* The barrier workload: members, waiters and administrators. Its model has the memberships, from
 * the members' calls, and the rounds, from the committed barrier record. */
#pragma once

#include "recipes/barrier/barrier.h"
#include "recipes/barrier/record.h"
#include "tests/sim/process.h"

enum {
    MAX_MEMBERS = 72,
    KEY_SIZE = KEY_FIRST_WORKLOAD,
    KEY_ABORT,
    /* Plus the index in member_names. */
    KEY_EVICT,
};

/* One membership of a member, from its join to its leave. */
struct membership {
    struct call_interval join, finish, leave;
    /* The round that it is in. nullptr until the result of a wait, or the end of the round, shows
     * that. */
    const struct round *round;
    struct membership *previous;
    /* The barrier size that its join requested, or 0. */
    size_t size;
};

struct member {
    struct process process;
    int name_index;
    enum stage {
        STAGE_NOT_JOINED,
        STAGE_JOINED,
        STAGE_STARTED,
        STAGE_FINISHED,
        STAGE_ROUND_ENDED,
        /* In the remaining stages, the member's next step is mandatory. */
        /* A rejoin has failed, and may or may not have ended the previous membership. */
        STAGE_INDETERMINATE,
        STAGE_LOCKED,
        /* Its join has yet to be confirmed or undone. */
        STAGE_PROVISIONAL,
        /* Its lock failed with ESTALE because its session has ended. It is a member until it
         * leaves. */
        STAGE_STALE,
    } stage;
    /* The newest first. */
    struct membership *memberships;
    /* When its latest leave returned. */
    int64_t left_us;
};

struct round {
    uint64_t barrier_id, number;
    /* NO_DEADLINE until the round starts or ends. A round aborted while gathering never starts. */
    int64_t started_at, ended_at;
    int error;
    struct member *roster[MAX_MEMBERS];
    size_t size;
    struct round *previous;
};

struct barrier_workload {
    struct workload base;
    /* nullptr-terminated. */
    struct member *members[MAX_MEMBERS + 1];
    size_t member_count, usual_size;
    /* One in this many steps of a member is a random operation instead of the next in sequence. */
    size_t random_op_odds;
    /* Administrators also abort, evict, resize and remove. */
    bool has_admin_ops;
    /* Most joins request a barrier size. */
    bool has_sized_joins;
    const struct znode *znode;
    /* The latest committed record. Its id is 0 while the barrier does not exist. */
    struct record record;
    struct round *rounds;
};

extern char member_names[MAX_MEMBERS][8];

#define FOR_EACH_MEMBER(each, barrier)                                                             \
    for (struct member *const *each##_at = (barrier)->members, *(each); ((each) = *each##_at);     \
         each##_at++)
#define FOR_EACH_MEMBERSHIP(each, owner)                                                           \
    for (struct membership * (each) = (owner)->memberships; (each); (each) = (each)->previous)

static inline struct barrier_workload *get_barrier_workload(const struct process *process)
{
    return (struct barrier_workload *)process->workload;
}

/* barrier.c */
void barrier_workload_begin(enum scale scale);

/* barrier_rounds.c */
/* The `on_commit` hook: updates and checks the rounds whenever the barrier record changes. */
void track_rounds(struct workload *workload, size_t log_position);
/* Returns round `number` of the current incarnation of the barrier, or nullptr. */
const struct round *find_round(const struct barrier_workload *barrier, uint64_t number);
bool round_has_member(const struct round *round, const struct member *member);
/* These check the result of a completed wait. They return its round, or nullptr if the wait failed
 * or its round is ambiguous. */
const struct round *check_ready(const struct process *process);
const struct round *check_done(const struct process *process);
/* Whether a broken round, a stale member or a removal explains the latest call's error. */
bool round_failure_has_cause(const struct process *process);

/* barrier_members.c */
void member_run_step(struct process *process);
void member_begin_leave(struct member *member);
void member_end_memberships(struct member *member);
/* Whether an eviction, an abort or a session loss may have ended `membership`. */
bool may_have_been_dropped(const struct member *member, const struct membership *membership);
bool barrier_may_have_been_removed(const struct member *member);
/* Whether `membership` can have existed at `timestamp` or later. */
bool membership_may_exist_since(const struct membership *membership, struct timestamp timestamp);
/* Whether `member` has certainly been a member from before `timestamp` until now. */
bool member_was_present_since(const struct member *member, struct timestamp timestamp);

/* barrier_admin.c */
void barrier_waiter_run_step(struct process *process);
void barrier_admin_run_step(struct process *process);
void write_size(struct process *process, size_t size);
void list_members(struct process *process);
