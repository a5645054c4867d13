/* Which shards a local instance gives up, and when it requests more. leader.h is the other side.
 *
 * Once a job has marks, an instance with no unclaimed shard requests work, and the leader tells the
 * busiest instances to split their backlog. So that the last item does not circulate for ever, an
 * instance whose last unclaimed shard was stolen backs off: it requests nothing until it next
 * claims or releases. If it has no claim that may never happen, so if it appears to have a worker,
 * its backoff also ends after a delay that doubles with each theft.
 *
 * Before a run's first mark the items are split evenly, so a worker can have no item while all of
 * them belong to instances that never claim. Its instance then sets `has_idle_worker`, and the
 * leader requests those others to yield. */
#pragma once

#include "recipes/job/state/state.h"

/* `entry` is the instance's, in a copy of the local assignment that is about to be written. Revokes
 * the shards that its directives require, removes the revoked and unclaimed ones from it, clears
 * the directives that are thereby met, and sets its `steal_state` and `has_idle_worker`. */
void stealing_update_entry(struct instance *instance, struct assignment_entry *entry);
