/* The two steps that start an instance. They block in the mount, so call them in a blocking_call.
 * On failure they print the reason and exit; see event_loop_suspend(). */
#pragma once

#include "fs/cli/work/instance.h"

/* Reads the item list of the command line, opens or creates the job, and names the instance.
 * `options` must outlive `instance`. */
void prepare_job(struct instance *instance, const struct work_options *options);
/* Joins the job, and applies the options that concern its run, list and marks. */
void join_job(struct instance *instance);
