/* The leader: the one mount that assigns unassigned slots, and directs instances to give some up.
 * Any mount with a stored assignment becomes the leader if there is none. It makes a plan whenever
 * one was requested (see job_request_plan()), and writes it into the entries of the assignments.
 * state/work_stealing.h is how an entry's own mount responds. */
#pragma once

#include "recipes/job/state/state.h"

/* Adds the write that takes or resigns the leadership, or those of a plan that is due. Returns
 * whether it added any. */
bool leader_add_writes(struct job *job, struct batch *batch);
