/* Whether an object exists, with as few requests as possible. */
#pragma once

#include "recipes/runtime/call.h"

/* A recipe's `find`, or its fallback. It succeeds if the object exists, and else gives ENOENT. The
 * recipe's refresh must set `exists`. While ZooKeeper is slow or unreachable, an object that
 * existed at the last read is found, so that leaving and waiting can still reach it. */
call_fn object_find;
