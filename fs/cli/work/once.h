/* `--once`: waits until the run is done, and reports its result. */
#pragma once

#include "fs/cli/work/instance.h"

/* `on_end` runs once the run is done or cannot be. It gets 0, EREMOTEIO if an item failed, or
 * another errno. */
void once_start(const struct instance *instance, void (*on_end)(int error));
/* Call it after `on_end` has got 0 or EREMOTEIO. Returns the exit status. */
int once_print_summary(size_t local_finished_count);
/* Appends the failed items in the format of a name_summary. Blocks in the mount. */
void once_list_failed_items(const struct object_directory *job, struct byte_buffer *items);
