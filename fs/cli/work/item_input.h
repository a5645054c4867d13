/* The item list of --items or --items-from. */
#pragma once

#include "fs/cli/work/options.h"

/* Exits if --once has no list option and standard input is a pipe or an unread file with data,
 * which would be ignored. With --run next, waits up to a second for a pipe's data or its end. */
void item_input_reject_unused(const struct work_options *options);
/* Sets the empty buffer `items` to the normalized list, one item a line. Exits if the input is
 * unreadable or invalid. */
void item_input_read(const struct work_options *options, struct byte_buffer *items);
/* Counts the `items` that are not in `job_items`, the content of a job's `items` file. */
size_t item_input_count_missing(const struct byte_buffer *items,
                                const struct byte_buffer *job_items);
