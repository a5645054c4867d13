/* An assignment: the record of one mount's instances of a job, and the slots that each owns.
 *
 * Only the leader adds a slot to an assignment, and only the assignment's own mount removes one.
 * That rule alone gives each slot one owner, so a claim needs no request. */
#pragma once

#include "recipes/job/format/item_list.h"
#include "recipes/job/format/mode.h"

constexpr int JOB_MAX_INSTANCES = 1000;
constexpr uint32_t NO_TARGET_COUNT = UINT32_MAX;

/* More would not fit in the znode, so the record then has only `has_tombstone_overflow`. */
constexpr size_t ASSIGNMENT_MAX_TOMBSTONES = 2048;

/* An instance's part in work stealing, once the job has marks; see state/work_stealing.h. */
enum steal_state {
    /* It has unclaimed shards. */
    STEAL_HAS_BACKLOG,
    /* It has none, and requests some. */
    STEAL_REQUESTS_WORK,
    /* It has none, and is backing off or has no lease. */
    STEAL_IDLE,
};

/* One instance. */
struct assignment_entry {
    char *name;
    /* Distinguishes it from its mount's other instances of the same name. */
    uint64_t membership;
    enum job_mode mode;
    bool is_draining;
    enum steal_state steal_state;
    /* It has a worker that waits for an item of a batch. */
    bool has_idle_worker;
    /* From the leader, before a run's first mark: such a worker has no item, and this instance has.
     */
    bool is_yield_requested;
    /* The leader's directives, which the entry's mount clears when it has met them: to keep at most
     * `target_count` pending items, and to split its backlog with `stealer_count` other instances.
     */
    uint32_t target_count, stealer_count;
    struct slot_set slots;
    /* What assignment_filter_removed_slots() moved out of `slots`. The record still includes them.
     */
    struct slot_set removed_slots;
    /* Lines after its `instance` line that this version does not know; see fields_parse(). */
    struct byte_buffer unknown_lines;
};

/* Zero-initialized, it is empty. */
struct assignment {
    /* Of the item list to which its slots refer. */
    uint64_t generation;
    char host[NAME_MAX_BYTES + 1];
    struct assignment_entry *entries;
    size_t entry_count;
    /* The hashes of items that were removed from the list and are still claimed. The leader assigns
     * no such item if it is listed again, and nothing at all during an overflow. */
    uint64_t *tombstones;
    size_t tombstone_count;
    bool has_tombstone_overflow;
    /* Lines before the first `instance` line that this version does not know. */
    struct byte_buffer unknown_lines;
};

#define AUTO_ASSIGNMENT __attribute__((cleanup(assignment_free)))

/* Adding or removing an entry invalidates pointers to the others. */
struct assignment_entry *assignment_add_entry(struct assignment *assignment, const char *name,
                                              uint64_t membership);
void assignment_remove_entry(struct assignment *assignment, size_t index);
/* nullptr if there is none. */
struct assignment_entry *assignment_find_entry(const struct assignment *assignment,
                                               const char *name);
void assignment_add_tombstone(struct assignment *assignment, uint64_t hash);
struct assignment assignment_copy(const struct assignment *assignment);
/* For an assignment and an edited copy: it compares no host, name or unknown line. */
bool assignments_are_equal(const struct assignment *left, const struct assignment *right);
void assignment_free(struct assignment *assignment);

/* Moves the slots of items that `list` no longer has to `removed_slots`. If there are none, the
 * assignment takes the list's generation. Otherwise it keeps its own, until its mount has rewritten
 * it with a tombstone for each of those items that is still claimed. */
void assignment_filter_removed_slots(struct assignment *assignment, const struct item_list *list);

void assignment_format(const struct assignment *assignment, struct byte_buffer *data);
/* Fills an empty `assignment`, which needs assignment_free() whatever the result. */
struct error assignment_parse(struct assignment *assignment, const struct byte_buffer *data);
/* The same, but faster for entries whose slots are as in the `earlier` version. */
struct error assignment_parse_reusing(struct assignment *assignment, const struct byte_buffer *data,
                                      const struct assignment *earlier);
