/* Linked into a copy of coordfs with --wrap=clock_gettime: adds $SKEW_SECONDS to CLOCK_REALTIME. */
#include <stdlib.h>
#include <time.h>

int __real_clock_gettime(clockid_t clock, struct timespec *now);
int __wrap_clock_gettime(clockid_t clock, struct timespec *now);

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = __real_clock_gettime(clock, now);
    const char *skew = getenv("SKEW_SECONDS");
    if (skew && clock == CLOCK_REALTIME)
        now->tv_sec += strtol(skew, nullptr, 10);
    return result;
}
