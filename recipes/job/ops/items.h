/* A job's `items` file. For a write, `input` is normalized lines that meet job_item_limits, and the
 * call takes its bytes. Each write is atomic. */
#pragma once

#include "recipes/runtime/call.h"

call_fn job_read_items, job_write_items;
/* Appends the lines that the list lacks. Gives ENOSPC if that would exceed a limit. */
call_fn job_append_items;
