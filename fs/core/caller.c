#include "fs/core/caller.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "recipes/base/buffer.h"

char *caller_read_executable_name(pid_t thread)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/exe", thread);
    char target[PATH_MAX] = "";
    const char *slash =
        readlink(path, target, sizeof target - 1) > 0 ? strrchr(target, '/') : nullptr;
    return slash ? xstrdup(slash + 1) : nullptr;
}

bool caller_is_shell(pid_t thread)
{
    AUTO_FREE char *name = caller_read_executable_name(thread);
    return name && fnmatch("*sh", name, 0) == 0;
}

static uint64_t parse_signal_mask(const char *line, const char *key)
{
    return strncmp(line, key, strlen(key)) == 0 ? strtoull(line + strlen(key), nullptr, 16) : 0;
}

/* Returns the value of the line of /proc/`thread`/status that starts with `key`, or 0. */
static pid_t read_status_pid(pid_t thread, const char *key)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/status", thread);
    FILE *status = fopen(path, "re");
    if (!status)
        return 0;
    pid_t pid = 0;
    char *line = nullptr;
    for (size_t capacity = 0; !pid && getline(&line, &capacity, status) > 0;)
        if (strncmp(line, key, strlen(key)) == 0)
            pid = (pid_t)strtol(line + strlen(key), nullptr, 10);
    free(line);
    (void)fclose(status);
    return pid;
}

pid_t caller_read_process_id(pid_t thread)
{
    return read_status_pid(thread, "Tgid:");
}

bool caller_is_in_process_tree(pid_t thread, pid_t root_pid)
{
    pid_t pid = caller_read_process_id(thread);
    while (pid && pid != root_pid)
        pid = read_status_pid(pid, "PPid:");
    return pid != 0;
}

uint64_t caller_read_pending_signals(pid_t thread)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/status", thread);
    FILE *status = fopen(path, "re");
    if (!status)
        return UINT64_MAX;
    uint64_t pending = 0, blocked = 0;
    char *line = nullptr;
    for (size_t capacity = 0; getline(&line, &capacity, status) > 0;) {
        pending |= parse_signal_mask(line, "SigPnd:") | parse_signal_mask(line, "ShdPnd:");
        blocked |= parse_signal_mask(line, "SigBlk:");
    }
    free(line);
    (void)fclose(status);
    return pending & ~blocked;
}
