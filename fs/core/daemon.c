#include "fs/core/daemon.h"

#include <assert.h>
#include <fcntl.h>
#include <unistd.h>

#include "recipes/base/buffer.h"

struct daemon_state daemon_state;

static size_t pin_count;
static int mount_root_fd;

void daemon_log_printf(int priority, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    AUTO_FREE char *message = xvasprintf(pattern, arguments);
    va_end(arguments);
    daemon_state.config->log(daemon_state.config->context, priority, message);
}

void daemon_pin_mount(void)
{
    /* An O_PATH open sends no FUSE request, which would deadlock this thread. */
    if (pin_count++ == 0)
        mount_root_fd = open(daemon_state.config->mountpoint, O_PATH | O_CLOEXEC);
}

void daemon_unpin_mount(void)
{
    assert(pin_count > 0);
    if (--pin_count == 0 && mount_root_fd >= 0)
        close(mount_root_fd);
}
