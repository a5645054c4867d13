/* Durations, against floating-point arithmetic. */
#include <math.h>

#include "fs/cli/common/duration.h"
#include "tests/fuzz/fuzz.h"

void fuzz(const struct byte_buffer *input)
{
    static const struct {
        const char *name;
        long double milliseconds;
    } units[] = {{"", 1e3}, {"ms", 1}, {"s", 1e3}, {"m", 6e4}, {"h", 36e5}, {"d", 864e5}};
    int64_t milliseconds;
    if (!parse_duration(input->bytes, &milliseconds))
        return;
    char *unit;
    long double number = strtold(input->bytes, &unit), expected = -1;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcmp(unit, units[i].name) == 0)
            expected = number * units[i].milliseconds;
    CHECK(milliseconds >= 0 && fabsl(expected - (long double)milliseconds) < 1e-3);
    CHECK(is_printable(format_duration(milliseconds).text, ""));
}
