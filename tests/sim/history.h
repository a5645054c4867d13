/* The history of the processes' writes, as a key-value store, from which the checks derive the
 * values that a read may return. It records only when each call began and ended, as a
 * linearizability checker does, and does not depend on the znodes. */
#pragma once

#include "tests/sim/model/simulation.h"

struct timestamp {
    int64_t logical_time, time_us;
    /* The system has been healthy for so long that every write that became indeterminate before
     * this time has either taken effect or never will. */
    int64_t settled_before_us;
};

/* The interval in which a call can take effect, as observed by its caller. */
struct call_interval {
    struct timestamp start;
    /* The logical time by which it had certainly taken effect, or NO_DEADLINE. */
    int64_t effective_at;
    /* When it ended with an unknown outcome, or NO_DEADLINE. After that time it may still take
     * effect or be undone, with no notification. */
    int64_t indeterminate_since_us;
    /* It failed definitively, and so changed nothing. */
    bool is_rejected;
};

struct timestamp timestamp_now(void);
/* Returns the logical time at which `zxid` was committed, as a timestamp with no other field
 * set. */
struct timestamp timestamp_at_commit(int64_t zxid);
struct call_interval interval_begin(void);
/* Returns the interval of a call that has not begun. */
struct call_interval interval_not_begun(void);
bool interval_has_begun(const struct call_interval *interval);
/* Whether the call has begun and was not rejected. */
bool interval_may_take_effect(const struct call_interval *interval);
/* Whether the call can have no effect at `timestamp` or later. */
bool interval_precedes(const struct call_interval *interval, struct timestamp timestamp);

/* A write of KEY_ALL (rmdir) sets every key to 0. A workload numbers its own keys from
 * KEY_FIRST_WORKLOAD. */
enum {
    KEY_ALL = -1,
    KEY_EXISTS = 1,
    KEY_FIRST_WORKLOAD,
    /* Only keys below this have a bit in `set_mask` and `clear_mask`. */
    MASK_KEY_COUNT = 64,
};

struct write {
    int key;
    uint64_t value;
    /* A bit for each additional key that the write sets to 1, or to 0. */
    uint64_t set_mask, clear_mask;
    struct call_interval interval;
    struct write *previous;
};

struct history {
    struct write *newest;
};

struct write *history_add(struct history *history, int key, uint64_t value);
/* Whether `key` can have had `value` at some time between `since` and now. */
bool history_allows(const struct history *history, int key, uint64_t value, struct timestamp since);
/* Whether a write of exactly `key` can have taken effect between `since` and now. */
bool history_may_have_write(const struct history *history, int key, struct timestamp since);
