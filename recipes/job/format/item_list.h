/* One generation of a job's item list: its items in order, and the slot of each.
 *
 * An item keeps its slot for as long as it stays listed, and a removed item's slot can be reused at
 * once. So every record that names slots also names a generation, and a slot still means the same
 * item if its `added_generation` is not greater than that. */
#pragma once

#include "recipes/base/name_list.h"
#include "recipes/job/format/item.h"
#include "recipes/job/format/slot_set.h"

/* JOB_MAX_ITEMS, ITEM_MAX_BYTES and LIST_MAX_BYTES, for the parser of a written list. */
extern const struct name_list_limits job_item_limits;

struct item_entry {
    uint64_t hash;
    /* The generation that added the item, or 0 in an unused slot. */
    uint64_t added_generation;
    /* Of the item in `lines`. */
    uint32_t offset, length;
};

struct item_list {
    /* 0 until a list has been written. */
    uint64_t generation;
    /* One item a line. */
    struct shared_buffer *lines;
    /* The number of items; and the highest slot in use, plus one. */
    uint32_t count, slot_count;
    /* By slot. */
    struct item_entry *entries;
    /* The slot of each line. */
    uint32_t *order;
    /* An open-addressed hash table by item. A cell holds a slot plus one, or 0 if it is empty. */
    uint32_t *index;
    size_t index_size;
};

struct item_list *item_list_create_empty(void);
/* The generation after `old`. `lines` must be normalized and meet job_item_limits. */
struct item_list *item_list_create_next(const struct item_list *old, struct shared_buffer *lines);
/* Accepts nullptr. */
void item_list_free(struct item_list *list);

/* `slot` must be in use. */
struct item item_list_get(const struct item_list *list, uint32_t slot);
/* Each returns a slot, or NO_SLOT for an item that is not listed. */
uint32_t item_list_find(const struct item_list *list, struct item item);
uint32_t item_list_find_file(const struct item_list *list, const char *file_name);
uint32_t item_list_find_hash(const struct item_list *list, uint64_t hash);
/* Whether `slot` has the item that it had in `generation`. */
bool item_list_is_slot_unchanged(const struct item_list *list, uint32_t slot, uint64_t generation);
/* Moves the slots for which that does not hold from `slots` to `removed_slots`. */
void item_list_filter_removed_slots(const struct item_list *list, uint64_t generation,
                                    struct slot_set *slots, struct slot_set *removed_slots);

/* A stored list is its lines followed by this layout: a blank line, and then lines of
 * `FIRST_SLOT COUNT ADDED_GENERATION`, each of which gives the next COUNT items consecutive slots.
 */
void item_list_format_layout(const struct item_list *list, struct byte_buffer *layout);
/* Takes the bytes of `stored`. Returns nullptr if they are corrupt. */
struct item_list *item_list_parse(struct byte_buffer *stored, uint64_t generation);
