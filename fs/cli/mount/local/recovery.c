#include "fs/cli/mount/local/recovery.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "recipes/base/memory.h"

#define DATABASE_DIRECTORY LOCAL_DATA "/version-2"
#define LOG_PREFIX DATABASE_DIRECTORY "/log."

enum {
    /* The magic number, the format version and the database id. */
    LOG_HEADER_BYTES = 16,
    MIN_FREE_BYTES = 1024 * 1024,
};

/* A power failure can leave a file with its preallocated size and only zeros. */
static bool is_torn_log(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    size_t byte_count = 0;
    bool has_data = false;
    for (int byte; !(has_data && byte_count >= LOG_HEADER_BYTES) && (byte = getc(file)) != EOF;) {
        byte_count++;
        has_data |= byte != 0;
    }
    bool is_torn = !ferror(file) && (byte_count < LOG_HEADER_BYTES || !has_data);
    (void)fclose(file);
    return is_torn;
}

/* A log is named after the zxid of its first transaction, in hexadecimal. */
static unsigned long long get_first_zxid(const char *log_path)
{
    return strtoull(log_path + strlen(LOG_PREFIX), nullptr, 16);
}

void local_remove_torn_log(void)
{
    glob_t logs = {};
    if (glob(LOG_PREFIX "*", GLOB_NOSORT, nullptr, &logs) != 0)
        return;
    const char *newest_path = logs.gl_pathv[0];
    for (size_t i = 1; i < logs.gl_pathc; i++)
        if (get_first_zxid(logs.gl_pathv[i]) > get_first_zxid(newest_path))
            newest_path = logs.gl_pathv[i];
    if (is_torn_log(newest_path))
        unlink(newest_path);
    globfree(&logs);
}

bool local_has_complete_log(void)
{
    /* The server purges a snapshot together with the logs that follow it. */
    return access(DATABASE_DIRECTORY "/snapshot.0", F_OK) == 0 && access(LOG_PREFIX "1", F_OK) == 0;
}

char *local_describe_full_disk(const char *path)
{
    struct statvfs filesystem;
    if (statvfs(path, &filesystem) != 0 || !filesystem.f_blocks ||
        filesystem.f_bavail * filesystem.f_frsize >= MIN_FREE_BYTES)
        return nullptr;
    return xasprintf("the local server cannot write to %s, whose filesystem has %lu KiB free; free "
                     "some space and mount again",
                     path, filesystem.f_bavail * filesystem.f_frsize / 1024);
}
