/* `--every`: starts a run at each multiple of `period_ms` (a tick) on the ensemble's clock. Every
 * instance requests that run, and only the first request has an effect. */
#pragma once

#include "fs/cli/work/instance.h"

/* Returns the latest tick. Exits if the job's run is far in the future. Blocks in the mount. */
uint64_t schedule_find_first_run(struct instance *instance);
void schedule_start(const struct instance *instance, int64_t period_ms);
