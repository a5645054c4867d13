#include "fs/cli/mount/request_timeout.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>

#include "fs/cli/common/fields.h"
#include "fs/cli/common/file_io.h"
#include "recipes/base/fields.h"

enum {
    /* The kernel raises a shorter timeout to its FUSE_TIMEOUT_TIMER_FREQ. */
    MIN_TIMEOUT_SECONDS = 15,
};

/* Returns 0, which means no limit, if the kernel has no such sysctl. */
static uint64_t read_fuse_sysctl(const char *name)
{
    AUTO_FREE char *path = xasprintf("/proc/sys/fs/fuse/%s", name);
    AUTO_BUFFER struct byte_buffer content = {};
    char *cursor = read_file(AT_FDCWD, path, &content) ? nullptr : content.bytes;
    const char *line = read_next_line(&cursor);
    uint64_t value;
    return line && parse_decimal(line, &value) ? value : 0;
}

char *describe_request_timeout(void)
{
    /* The kernel applies the lowest that is not 0. */
    static const char *const names[] = {"default_request_timeout", "max_request_timeout"};
    uint64_t timeout_seconds = UINT64_MAX;
    AUTO_BUFFER struct byte_buffer assignments = {};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        uint64_t seconds = read_fuse_sysctl(names[i]);
        if (!seconds)
            continue;
        timeout_seconds = MIN(timeout_seconds, seconds);
        buffer_printf(&assignments, " fs.fuse.%s=0", names[i]);
    }
    if (!assignments.length)
        return nullptr;
    return xasprintf(
        "the kernel's FUSE request timeout aborts this mount, and fails all its waits, "
        "when one wait lasts longer than %" PRIu64 " s; run 'sysctl%s' as root and mount "
        "again",
        MAX(timeout_seconds, MIN_TIMEOUT_SECONDS), assignments.bytes);
}
