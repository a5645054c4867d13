/* The ensemble's clock, which ZooKeeper reveals only as the modification time of a write. */
#pragma once

#include "recipes/runtime/call.h"

/* Outputs the field `time_ms`, and the field `run` as it was before that time. Costs a commit. */
call_fn job_read_clock;
