/* Writes this mount's status report when it is due; see job_schedule_report(). */
#pragma once

#include "recipes/job/state/state.h"

/* Returns whether it added a write. If the report is due later, it schedules a pass for then. */
bool report_add_write(struct job *job, struct batch *batch);
