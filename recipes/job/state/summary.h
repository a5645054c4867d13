/* Queries over the instances of all mounts, as the cached assignments show them. Each requires
 * REFRESH_ASSIGNMENTS for a complete result, and returns pointers that last until the cache
 * changes.
 */
#pragma once

#include "recipes/job/state/mark_counts.h"

/* One instance's entry, and the assignment that contains it. */
struct entry_ref {
    struct cached_assignment *cached;
    struct assignment_entry *entry;
    /* How many pending items it owns. Only set in a summary. */
    uint32_t pending_count;
};

struct instance_summary {
    /* The entries of one assignment are adjacent and in their stored order. */
    struct entry_ref *instances;
    size_t instance_count;
    struct mark_counts marks;
    /* A bitmap by slot of the pending items that no instance owns, and their number. */
    uint64_t *unassigned;
    uint32_t unassigned_count;
    /* The oldest generation of the list to which an assignment still refers. */
    uint64_t oldest_generation;
};

#define AUTO_SUMMARY __attribute__((cleanup(summary_free)))

/* Requires REFRESH_OWNERS. */
struct instance_summary summary_create(const struct job *job);
void summary_free(struct instance_summary *summary);
/* Whether every pending item has an owner and none is due to move. */
bool summary_is_settled(const struct job *job, const struct instance_summary *summary);
/* Returns an array by slot of each slot's owner or nullptr. The caller frees it. */
const struct entry_ref **summary_get_owners(const struct job *job,
                                            const struct instance_summary *summary);

size_t job_count_instances(const struct job *job);
size_t job_count_remote_instances(const struct job *job);
/* The mode of other mounts' instances, or JOB_MODE_NONE if none has one. */
enum job_mode job_get_remote_mode(const struct job *job);
/* Each returns a zeroed struct if there is no match. */
struct entry_ref job_find_entry(const struct job *job, const char *instance_name);
/* Ignores a match in the local assignment, which can lag behind the local instances. */
struct entry_ref job_find_remote_entry(const struct job *job, const char *instance_name);
struct entry_ref job_find_slot_owner(const struct job *job, uint32_t slot);
