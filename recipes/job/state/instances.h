/* The end of a local instance's join, and of the instance itself. ops/membership.h creates it. */
#pragma once

#include "recipes/job/format/start_request.h"
#include "recipes/job/state/state.h"

/* What an instance has while its job_start() is open. Meanwhile its state is JOIN_VALIDATING, so
 * only the start's own multi adds it to the local assignment. */
struct pending_start {
    struct start_request request;
    struct upload *upload;
    /* The start's latest multi commits the upload's list. */
    bool is_writing_list;
};

/* What an instance that left gives its event streams (ENODATA), and a lock on it (ESTALE). */
extern const struct error instance_left_error, stale_instance_error;

/* Completes the instance's `join_call`, if it has one, with `result`, and frees its `start`. */
void instance_complete_join(struct instance *instance, struct error result);
/* Frees the instance. Its grants end, its claims are lost, and its event streams and its
 * `join_call` get `reason`. Its entry is removed by the next write of the local assignment. */
void instance_end(struct instance *instance, struct error reason);
/* Ends the instance if it has no claim. Otherwise drains it and sets `is_leaving`. */
void instance_drain_and_leave(struct instance *instance);
