/* Builds the multi that stores a new version of the local assignment, together with the children of
 * NAMES_ZNODE for the instances that it adds and removes. */
#pragma once

#include "recipes/job/sync/writes.h"

/* A new version of the local assignment. The names are borrowed from the cached version and from
 * the instances. Together they number at most MAX_NAMES_PER_MULTI. */
struct assignment_change {
    struct assignment assignment;
    const char *removed_names[MAX_NAMES_PER_MULTI], *added_names[MAX_NAMES_PER_MULTI];
    size_t removed_count, added_count;
};

#define AUTO_ASSIGNMENT_CHANGE __attribute__((cleanup(assignment_change_free)))

/* Begins with a copy of the local assignment, which it creates if there is none. */
struct assignment_change assignment_change_begin(struct job *job);
void assignment_change_free(struct assignment_change *change);
bool assignment_change_is_full(const struct assignment_change *change);
/* Removes the entries of ended instances, as many as fit. It must be the first edit of `change`. */
void assignment_change_remove_ended(const struct job *job, struct assignment_change *change);
/* `change` must not be full. */
void assignment_change_add(struct assignment_change *change, const struct instance *instance);
/* Adds the writes. An assignment with no entries is deleted, and this mount resigns as the leader.
 */
void assignment_change_add_writes(struct job *job, struct batch *batch,
                                  const struct assignment_change *change);
