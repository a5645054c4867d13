/* Implements the virtual clock, the event queue, the random number generator and the trace. */
#include "tests/sim/model/simulation.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    /* Detects a livelock: no correct schedule comes close to this many events. */
    MAX_EVENTS = 500000,
    MAX_DISPLAYED_BYTES = 400,
};

struct simulation simulation;

void simulation_begin(uint64_t seed)
{
    simulation = (struct simulation){
        .now_us = 1000 * MS, .random_state = seed, .is_tracing = simulation.is_tracing};
    simulation.random_state = random_bits();
}

void simulation_end(void)
{
    while (simulation.allocation_count)
        free(simulation.allocations[--simulation.allocation_count]);
    free(simulation.allocations);
}

static void *track_allocation(void *memory)
{
    simulation.allocations =
        array_grow(simulation.allocations, simulation.allocation_count, sizeof memory);
    return simulation.allocations[simulation.allocation_count++] = memory;
}

void *simulation_allocate(size_t size)
{
    return track_allocation(xcalloc(1, size));
}

char *simulation_format(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    char *text = xvasprintf(pattern, arguments);
    va_end(arguments);
    return track_allocation(text);
}

void schedule_event(struct timer *event, int64_t time_us)
{
    timer_set(&simulation.event_queue, event, max_int64(time_us, simulation.now_us));
}

void schedule_event_if_earlier(struct timer *event, int64_t time_us)
{
    timer_set_if_earlier(&simulation.event_queue, event, max_int64(time_us, simulation.now_us));
}

void schedule_event_first(struct timer *event)
{
    timer_set(&simulation.event_queue, event, 0);
}

void cancel_event(struct timer *event)
{
    timer_stop(&simulation.event_queue, event);
}

bool simulation_step(int64_t limit_us)
{
    struct timer *event = simulation.event_queue.timers;
    if (!event || event->deadline_ms > limit_us) {
        simulation.now_us = max_int64(simulation.now_us, limit_us);
        return false;
    }
    REQUIRE(++simulation.event_count < MAX_EVENTS,
            "never stuck: the event limit is exceeded (livelock)");
    simulation.now_us = max_int64(simulation.now_us, event->deadline_ms);
    cancel_event(event);
    event->on_expire(event);
    return true;
}

void simulation_run_for(int64_t duration_us)
{
    for (int64_t limit_us = simulation.now_us + duration_us; simulation_step(limit_us);)
        continue;
}

int64_t next_logical_time(void)
{
    return ++simulation.logical_time;
}

/* SplitMix64. */
uint64_t random_bits(void)
{
    uint64_t bits = simulation.random_state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

size_t random_below(size_t count)
{
    return (size_t)(((random_bits() >> 32) * count) >> 32);
}

int64_t random_between(int64_t low, int64_t high)
{
    return low + (int64_t)random_below((size_t)(high - low + 1));
}

int64_t random_log_uniform(int64_t low, int64_t high)
{
    int exponent_range = __builtin_clzll((uint64_t)low) - __builtin_clzll((uint64_t)high);
    int64_t top = high >> random_between(0, exponent_range);
    return random_between(top / 2, top);
}

bool one_in(size_t count)
{
    return random_below(count) == 0;
}

void trace_line(const char *label, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    AUTO_FREE char *line = xvasprintf(pattern, arguments);
    va_end(arguments);
    printf("%10.3f  %-8s %s\n", (double)simulation.now_us / MS, label, line);
}

const char *format_escaped(const struct byte_buffer *text)
{
    static char lines[4][MAX_DISPLAYED_BYTES + 1];
    static size_t used;
    char *line = lines[used++ % COUNT_OF(lines)];
    size_t length = text->length < MAX_DISPLAYED_BYTES ? text->length : MAX_DISPLAYED_BYTES;
    for (size_t i = 0; i < length; i++) {
        char byte = text->bytes[i];
        line[i] = (char)(byte == '\n' ? '|' : byte == '\t' ? ' ' : byte < ' ' ? '?' : byte);
    }
    line[length] = '\0';
    return line;
}

void fail_invariant(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    printf("VIOLATION %s\n", xvasprintf(pattern, arguments));
    va_end(arguments);
    fflush(stdout);
    abort();
}
