/* A job's `.start` file: one multi sets the run, stores the list and adds an instance.
 *
 * A start that finds no instance with a mode writes the metadata, and checks that no instance has
 * joined since it looked. Every other start checks the metadata's version. So of two starts that
 * would decide differently if they saw each other, one fails its multi and decides again. */
#pragma once

#include "recipes/runtime/call.h"

/* Applies the request in `input` (see format/start_request.h and start_plan.h). Outputs, also if
 * the rules refuse it, the fields `outcome`, the resulting `run`, `list` (used or unused), and the
 * job's earlier `mode`, `pending`, `finished` and `failed`. Sets `handle_id` to the membership, and
 * fails as job_join() does. If it is cancelled or fails in an outage, the instance never counts,
 * but the run and the list may have been stored. */
call_fn job_start;
/* Local. Ends the instance whose membership is `handle_id`, unless it is locked. */
call_fn job_abandon_start;
