/* Checkpoints: a small value for each item, which survives a change of its owner. Each is a znode,
 * in buckets that keep every listing small. They are not cached.
 *
 * A write is fenced by the order of a session's requests. It is sent while this mount owns the
 * slot, so it commits before the write that gives the slot up, or not at all. */
#pragma once

#include "recipes/runtime/call.h"

constexpr int CHECKPOINT_MAX_BYTES = 4096;

call_fn job_list_checkpoints;
/* A missing checkpoint gives ENOENT, or an empty output if `instance_name` is set. */
call_fn job_read_checkpoint;
/* Stores `input` while the grant whose token is `handle_id` is live, or is revoked and still
 * claimed. Otherwise gives ESTALE. */
call_fn job_write_checkpoint;
/* Gives EBUSY for a listed item while the job has instances. */
call_fn job_remove_checkpoint;
