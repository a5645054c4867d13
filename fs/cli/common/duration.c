#include "fs/cli/common/duration.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "recipes/base/memory.h"

enum {
    SECOND = 1000,
    MINUTE = 60 * SECOND,
    HOUR = 60 * MINUTE,
    DAY = 24 * HOUR,
    MAX_DAYS = 36525,
    /* More decimals than any whole number of milliseconds needs, and too few to overflow. */
    MAX_DECIMALS = 10,
};

int64_t get_clock_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * SECOND + now.tv_nsec / 1000000;
}

struct timespec timespec_from_ms(int64_t milliseconds)
{
    return (struct timespec){milliseconds / SECOND, milliseconds % SECOND * 1000000};
}

void sleep_ms(int64_t milliseconds)
{
    struct timespec length = timespec_from_ms(milliseconds);
    nanosleep(&length, nullptr);
}

static int64_t get_unit_ms(const char *name)
{
    static const struct {
        const char *name;
        int64_t length;
    } units[] = {{"ms", 1}, {"", SECOND}, {"s", SECOND}, {"m", MINUTE}, {"h", HOUR}, {"d", DAY}};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcmp(name, units[i].name) == 0)
            return units[i].length;
    return 0;
}

bool parse_duration(const char *string, int64_t *milliseconds)
{
    static const char digits[] = "0123456789";
    size_t whole_digits = strspn(string, digits);
    const char *decimals = string + whole_digits + (string[whole_digits] == '.');
    size_t decimal_digits = strspn(decimals, digits);
    int64_t unit = get_unit_ms(decimals + decimal_digits);
    if (!unit || whole_digits + decimal_digits == 0 || decimal_digits > MAX_DECIMALS)
        return false;

    int64_t total = 0;
    for (size_t i = 0; i < whole_digits; i++) {
        total = total * 10 + (string[i] - '0') * unit;
        if (total > (int64_t)MAX_DAYS * DAY)
            return false;
    }
    int64_t fraction = 0, scale = 1;
    for (size_t i = 0; i < decimal_digits; i++, scale *= 10)
        fraction = fraction * 10 + (decimals[i] - '0') * unit;
    *milliseconds = total + fraction / scale;
    return fraction % scale == 0;
}

struct formatted_duration format_duration(int64_t milliseconds)
{
    struct formatted_duration result;
    int64_t ms = milliseconds < 0 ? 0 : milliseconds;
    char *out = result.text;
    size_t size = sizeof result.text;
    if (ms < SECOND)
        (void)snprintf(out, size, "%" PRId64 "ms", ms);
    else if (ms / SECOND < 10 && ms % SECOND >= 100)
        (void)snprintf(out, size, "%" PRId64 ".%" PRId64 "s", ms / SECOND, ms % SECOND / 100);
    else if (ms < MINUTE)
        (void)snprintf(out, size, "%" PRId64 "s", ms / SECOND);
    else if (ms < HOUR)
        (void)snprintf(out, size, "%" PRId64 "m%02" PRId64 "s", ms / MINUTE, ms % MINUTE / SECOND);
    else if (ms < DAY)
        (void)snprintf(out, size, "%" PRId64 "h%02" PRId64 "m", ms / HOUR, ms % HOUR / MINUTE);
    else
        (void)snprintf(out, size, "%" PRId64 "d%02" PRId64 "h", ms / DAY, ms % DAY / HOUR);
    return result;
}
