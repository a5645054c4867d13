/* Sharded jobs. A job has a list of items, a run number, and instances, which each own some of the
 * items as shards. This header gathers the operations, which are calls (see runtime/call.h).
 *
 * In each, `instance_name` is an instance's name, and `entry_name` is an item's file name (see
 * item_file_name()). A `find` succeeds if the file exists, and else gives ENOENT. Any call may give
 * ENOENT (no such job), EBADMSG, EPROTONOSUPPORT, EACCES or EHOSTUNREACH. An operation that is
 * marked "local" completes before it returns, even in an outage; begin it with CALL_UNORDERED.
 *
 * The recipe's layers, each of which uses only the later ones:
 *     job.c                           the hooks that the runtime calls, and the scheduler pass
 *     assignment_writer.c, leader.c   the writes that no call requests
 *     ops/                            the operations
 *     sync/                           the requests that read and write znodes, and their replies
 *     state/                          the cache, and this mount's instances, shards and claims
 *     format/                         stored records and user input */
#pragma once

#include "recipes/job/format/assignment.h"
#include "recipes/job/ops/checkpoints.h"
#include "recipes/job/ops/claims.h"
#include "recipes/job/ops/clock.h"
#include "recipes/job/ops/drain.h"
#include "recipes/job/ops/instance_lock.h"
#include "recipes/job/ops/items.h"
#include "recipes/job/ops/lookup.h"
#include "recipes/job/ops/marks.h"
#include "recipes/job/ops/membership.h"
#include "recipes/job/ops/recursive_removal.h"
#include "recipes/job/ops/run.h"
#include "recipes/job/ops/start.h"
#include "recipes/job/ops/status.h"
#include "recipes/job/ops/trash.h"
#include "recipes/job/ops/wait.h"
#include "recipes/job/state/events.h"

extern const struct recipe job_recipe;
