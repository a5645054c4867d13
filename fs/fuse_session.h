/* The FUSE session: mounts the filesystem, and dispatches the kernel's requests from the event
 * loop. */
#pragma once

#include <ev.h>

/* Returns false if it cannot mount; libfuse has then logged the reason. `callback` runs with
 * `error` 0 when the kernel has closed the connection, or with an errno when reading /dev/fuse
 * fails. */
[[nodiscard]] bool mount_fuse_session(struct ev_loop *loop, void (*callback)(int error));
/* Fails every pending request, and unmounts. Releases no lock and stores no list. */
void close_fuse_session(struct ev_loop *loop);
