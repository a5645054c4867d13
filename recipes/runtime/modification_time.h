/* When an object last changed, by the ensemble's clock. Both operations set the call's
 * `modified_ms` and succeed within LOOKUP_TIMEOUT_MS; if ZooKeeper does not answer, it is 0. */
#pragma once

#include "recipes/runtime/call.h"

/* The later of the mtimes of the object's znode and of its recipe's `modification_znode`. The
 * result is at most MAX_STALENESS_MS / 2 old. */
call_fn object_read_modification_time;
/* The mtime of the object's own znode, which is written with every change of a setting. */
call_fn object_read_settings_modification_time;
