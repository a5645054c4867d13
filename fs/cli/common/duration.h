/* Clocks in milliseconds, and the parsing and formatting of durations. */
#pragma once

#include <stdint.h>
#include <time.h>

int64_t get_clock_ms(clockid_t clock);
void sleep_ms(int64_t milliseconds);
struct timespec timespec_from_ms(int64_t milliseconds);

/* A decimal number and a unit: ms, s, m, h or d. A bare number is seconds. Refuses a sign, a
 * fraction of a millisecond and more than a hundred years. */
bool parse_duration(const char *string, int64_t *milliseconds);

/* Returned by value, so that `format_duration(ms).text` can be an argument. */
struct formatted_duration {
    char text[32];
};

/* With at most two units, rounded down: 250ms, 1.5s, 42s, 3m05s, 2h07m, 4d03h. */
struct formatted_duration format_duration(int64_t milliseconds);
