/* The daemon: one thread that serves one mount until it is unmounted or signalled. */
#pragma once

#include "fs/core/daemon.h"

/* Connects, mounts, and serves until an unmount, SIGTERM, SIGINT or SIGHUP. Returns nullptr after a
 * clean shutdown. Otherwise returns a message, which the caller frees, that says why mounting
 * failed or, after `on_ready`, why serving did. The mount may then be stale, and the caller must
 * remove it. */
char *serve(struct serve_config *config);
