/* The migration from format 1 (coordfs 0.1.0) to format 2. No code outside this directory reads
 * format 1. It has two steps, each of which ends with a write of the root record:
 *
 *   ROOT_FORMAT_1 or ROOT_EMPTY -> ROOT_MIGRATING   0.1.0 is locked out (lockout.h)
 *   ROOT_MIGRATING -> ROOT_CURRENT                  every object is converted (objects.h)
 *
 * No mount uses a tree before it is ROOT_CURRENT. There is no lock: every mount that finds an
 * earlier state performs the next step, and all writes check versions. So a migrator that is killed
 * or frozen delays no other. An empty root takes the same steps, since 0.1.0 would adopt it. */
#pragma once

#include "recipes/store/migration/state.h"

/* Starts the step that `root` needs. It must be in one of the states on the left above, and have
 * been read at `root_version`. Takes its `unknown_lines`. No step may be in progress. */
void migration_start_step(struct migration *migration, struct root_record *root,
                          int32_t root_version);
/* Abandons the step in progress, if there is one. None of its batches may complete afterwards. */
void migration_cancel(struct migration *migration);
