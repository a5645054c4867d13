/* Deletes what a removed job has left: every child of the job's znode but a live job's data znode,
 * and then the job's znode itself if it still holds a removal marker.
 *
 * A cleanup sends its own batches, one at a time, so it delays nothing of a new job with the same
 * name. It alternates between inspecting the job's znode and deleting what that shows. If it has
 * much to delete, it creates a trash entry (see trash_entry.h) and resumes the calls that wait for
 * it. */
#pragma once

#include "recipes/runtime/call.h"

struct job;

/* The CALL_STATE() of a job's lookup, mkdir and rmdir, which are the calls that wait for a cleanup.
 */
struct lifecycle_state {
    /* Set by cleanup_wait(). */
    call_fn *on_resume;
    /* The id of the job that the call's latest write creates or removes, or 0. */
    uint64_t job_id;
    /* The reads of the job's znode in the call's batch in flight. */
    const struct op *listing, *metadata_read;
};

constexpr uint64_t CLEANUP_ANY_OWNER = UINT64_MAX;

/* For a call that has found a removal marker. Runs `on_resume` once the cleanup is complete or has
 * a trash entry, or fails the call if ZooKeeper refuses a request. */
void cleanup_wait(struct call *call, call_fn *on_resume);
/* Starts or restarts the cleanup. It leaves the work to another mount that owns the trash entry,
 * unless that mount's session is `previous_owner`, or `previous_owner` is CLEANUP_ANY_OWNER. */
void cleanup_start(struct job *job, uint64_t previous_owner);
/* For each scheduler pass: sends the cleanup's next batch if it has just started or was suspended.
 */
void cleanup_resume(struct job *job);
/* For the job's destructor. */
void cleanup_free(struct job *job);
