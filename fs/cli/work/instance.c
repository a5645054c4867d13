#include "fs/cli/work/instance.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "fs/cli/common/diagnostics.h"
#include "fs/cli/common/duration.h"
#include "fs/cli/common/file_io.h"

constexpr int64_t OUTAGE_RETRY_INTERVAL_MS = 250;

bool instance_prepare_retry(struct instance *instance, int error)
{
    if (error != EHOSTUNREACH || instance->options->mode == MODE_ONCE)
        return error == EINTR;
    if (!instance->has_reported_outage)
        print_error("waiting to join %s: %s", instance->options->path, describe_error(error));
    instance->has_reported_outage = true;
    sleep_ms(OUTAGE_RETRY_INTERVAL_MS);
    return true;
}

int instance_reopen_events(struct instance *instance)
{
    int events_fd = openat(instance->shards_fd, ".events", O_RDONLY | O_CLOEXEC);
    if (events_fd < 0)
        return errno;
    close(instance->events_fd);
    instance->events_fd = events_fd;
    return 0;
}
