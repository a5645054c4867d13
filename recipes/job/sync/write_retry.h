/* Handles the writes of a scheduler pass that a quota or an ACL refuses. Such a refusal ends no
 * grant: the calls that need the write fail, and writes of that kind are suspended until the
 * object's retry timer fires.
 *
 * ZooKeeper checks quotas in create and setData, and never in delete. A setData passes the byte
 * quota if it keeps the data's length, but not if it shortens the data and the total stays above
 * the limit. So after a refusal, shorter records are padded to their stored length. */
#pragma once

#include "recipes/job/state/state.h"

enum write_kind : unsigned {
    WRITE_MARKS = 1,
    WRITE_GC = 2,
    WRITE_ASSIGNMENT = 4,
    WRITE_LEADER = 8,
    WRITE_REPORT = 16,
};

/* Runs `add_writes` unless `kind` is suspended. Returns whether that added anything to `batch`. */
bool write_retry_add(struct job *job, struct batch *batch, enum write_kind kind,
                     bool (*add_writes)(struct job *job, struct batch *batch));
/* For a batch that has all its writes. Does nothing unless a quota has refused a write recently. */
void write_retry_pad_batch(const struct job *job, struct batch *batch);
/* Like apply_batch(), but a refused write does not become an error of the whole job. */
void write_retry_apply_batch(struct job *job, struct batch *batch);
/* Makes every suspended write due. */
void write_retry_resume(struct job *job);
