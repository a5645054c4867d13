/* Every mount watches the trash (see trash_entry.h), and takes over the cleanup of each entry whose
 * owner's session has expired. */
#pragma once

#include "recipes/runtime/object.h"

/* Watches until `runtime` is freed. It opens the jobs that it cleans up with `job_recipe`. */
void trash_start_watcher(struct runtime *runtime, const struct recipe *job_recipe);
