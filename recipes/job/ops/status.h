/* A job's `status`, and `.progress`, which has the same counts without a line for each instance and
 * item. Other mounts' claims and tokens come from their reports, and so can be slightly late. */
#pragma once

#include "recipes/runtime/call.h"

call_fn job_read_status, job_read_progress;
