/* The first step of the migration: excluding coordfs 0.1.0 from the tree. */
#pragma once

#include "recipes/store/migration/state.h"

/* Fails with the hosts' names, and writes nothing, while a 0.1.0 mount is registered. Otherwise one
 * multi sets the root record to ROOT_MIGRATING and replaces the format 1 registry with a znode that
 * can have no children. Deleting the registry fails that multi if a mount has just registered.
 *
 * `migration->root.state` must be ROOT_FORMAT_1 or ROOT_EMPTY. Ends with
 * migration_complete_step(). */
void lockout_start(struct migration *migration);
