/* Double barriers. docs/format.md has the znodes, and docs/architecture.md the protocol.
 *
 * A member has a name znode, which makes its name unique, and a ticket znode until it finishes.
 * Every multi is conditional on the version of the barrier's record, and its results show whether
 * it was the last of its phase. Only that mount then writes the record.
 *
 * This header gathers the operations; in each, `entry_name` is a member's name. */
#pragma once

#include "recipes/barrier/abort.h"
#include "recipes/barrier/eviction.h"
#include "recipes/barrier/expect.h"
#include "recipes/barrier/finish.h"
#include "recipes/barrier/join.h"
#include "recipes/barrier/leave.h"
#include "recipes/barrier/locks.h"
#include "recipes/barrier/lookup.h"
#include "recipes/barrier/settings.h"
#include "recipes/barrier/status.h"
#include "recipes/barrier/wait.h"

extern const struct recipe barrier_recipe;
