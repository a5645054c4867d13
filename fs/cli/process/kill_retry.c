#include "fs/cli/process/kill_retry.h"

#include <sys/param.h>

#include "fs/cli/common/diagnostics.h"

constexpr int64_t INITIAL_KILL_RETRY_MS = 8;
constexpr int MAX_KILL_RETRY_EXPONENT = 7;

int64_t get_kill_retry_delay_ms(unsigned kill_count)
{
    return (int64_t)INITIAL_KILL_RETRY_MS << MIN(kill_count - 1, MAX_KILL_RETRY_EXPONENT);
}

void report_unresponsive_process(void)
{
    print_error(
        "a process that the command started survives SIGKILL; it may belong to another user, "
        "be blocked in the kernel, or be missing from /proc");
}
