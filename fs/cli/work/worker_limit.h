/* Lowers the number of concurrent workers while the host cannot create more processes. */
#pragma once

#include "fs/cli/work/state.h"

/* Returns --parallel, or the lowered limit. */
size_t worker_limit_get(const struct scheduler *scheduler);
/* Sets the limit to the number of running workers, from where it doubles every second. A start
 * takes two processes, so concurrent starts could otherwise keep each other from succeeding. */
void worker_limit_lower(struct scheduler *scheduler);
