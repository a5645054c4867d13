/* The core of the simulator: a virtual clock with an event queue, a seeded random number generator,
 * and the trace. A run depends on nothing but its seed.
 *
 * There are two clocks. Virtual time is in microseconds (fields that end in _us), so that events
 * within one millisecond can be reordered. Logical time (fields that end in _at) is a counter that
 * orders observations, also those made at the same virtual time. */
#pragma once

#include "recipes/store/store.h"

/* One millisecond of virtual time. */
#define MS INT64_C(1000)

struct simulation {
    int64_t now_us;
    /* The latest value of next_logical_time(). */
    int64_t logical_time;
    uint64_t random_state;
    bool is_tracing;
    uint64_t event_count;
    void **allocations;
    size_t allocation_count;
    /* A store that is used only for its timer queue, with deadlines in microseconds. */
    struct store event_queue;
};

extern struct simulation simulation;

void simulation_begin(uint64_t seed);
void simulation_end(void);
/* These return zeroed memory and a formatted string, which simulation_end() frees. */
void *simulation_allocate(size_t size) __attribute__((returns_nonnull));
char *simulation_format(const char *pattern, ...) PRINTF_LIKE(1, 2);
/* Schedules or reschedules `event` for `time_us`, or for now if that is in the past. */
void schedule_event(struct timer *event, int64_t time_us);
/* Like schedule_event(), but never postpones an event that is already scheduled. */
void schedule_event_if_earlier(struct timer *event, int64_t time_us);
/* Schedules `event` to run before every other event. */
void schedule_event_first(struct timer *event);
void cancel_event(struct timer *event);
/* Runs the next event and returns true. If none is due by `limit_us`, advances the clock to
 * `limit_us` and returns false. */
bool simulation_step(int64_t limit_us);
void simulation_run_for(int64_t duration_us);
int64_t next_logical_time(void);

uint64_t random_bits(void);
/* Returns a number from 0 to `count` - 1. */
size_t random_below(size_t count);
/* Returns a number from `low` to `high`, inclusive. */
int64_t random_between(int64_t low, int64_t high);
/* Returns a number up to `high`. Each power of two between `low` and `high` is equally likely. */
int64_t random_log_uniform(int64_t low, int64_t high);
/* Returns true with probability 1 / `count`. */
bool one_in(size_t count);
#define RANDOM_ELEMENT(array) ((array)[random_below(COUNT_OF(array))])

static inline int64_t max_int64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t min_int64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* Prints a line of the trace. The arguments are evaluated only if `simulation.is_tracing`. */
#define TRACE(...) (simulation.is_tracing ? trace_line(__VA_ARGS__) : (void)0)
void trace_line(const char *label, const char *pattern, ...) PRINTF_LIKE(2, 3);
/* Returns a prefix of `text` with control characters replaced, for a trace line or a violation
 * message. The result is in one of four static buffers, which are used in rotation. */
const char *format_escaped(const struct byte_buffer *text);

/* Prints "VIOLATION" and the message, and aborts. */
[[noreturn]] void fail_invariant(const char *pattern, ...) PRINTF_LIKE(1, 2);
#define REQUIRE(condition, ...) ((condition) ? (void)0 : fail_invariant(__VA_ARGS__))
