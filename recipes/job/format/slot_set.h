/* Sets of slots, as sorted ranges. A slot is the number, below JOB_MAX_ITEMS, that an item has
 * while it is listed. */
#pragma once

#include "recipes/base/buffer.h"

constexpr uint32_t NO_SLOT = UINT32_MAX;

/* From `first` up to, but not including, `end`. */
struct slot_range {
    uint32_t first, end;
};

/* Ascending ranges that are not adjacent. Zero-initialized, it is empty. */
struct slot_set {
    struct slot_range *ranges;
    /* Of `ranges`; slot_set_count() gives the number of slots. */
    size_t count, capacity;
    /* Set from parsing until the set changes. Copies then share `ranges` and the parsed text. An
     * assignment is read and written whole, and this saves the work for its unchanged entries. */
    struct parsed_slots *parsed;
};

#define AUTO_SLOT_SET __attribute__((cleanup(slot_set_free)))

/* Adds a range, which may be empty. Otherwise `first` must be above every slot in the set. */
void slot_set_append(struct slot_set *slots, uint32_t first, uint32_t end);
/* Leaves the set empty and usable. */
void slot_set_free(struct slot_set *slots);
uint32_t slot_set_count(const struct slot_set *slots);
bool slot_set_contains(const struct slot_set *slots, uint32_t slot);
bool slot_set_equals(const struct slot_set *left, const struct slot_set *right);
struct slot_set slot_set_copy(const struct slot_set *slots);
/* Union and difference, in place. */
void slot_set_add(struct slot_set *slots, const struct slot_set *added);
void slot_set_remove(struct slot_set *slots, const struct slot_set *removed);

/* Begin with only `slots` set. Each slot_iterator_next() that returns true sets `slot`. */
struct slot_iterator {
    const struct slot_set *slots;
    size_t next_range;
    uint32_t slot, end;
};
bool slot_iterator_next(struct slot_iterator *iterator);
/* Visits each slot in ascending order, as `name.slot`. The set must not change meanwhile. */
#define FOR_EACH_SLOT(name, set)                                                                   \
    for (struct slot_iterator name = {.slots = (set)}; slot_iterator_next(&(name));)

/* Appends the ranges, separated by commas. Each is GAP or GAP+LENGTH in hexadecimal, where GAP
 * counts from the end of the previous range, and the default LENGTH is 1. */
void slot_set_format(const struct slot_set *slots, struct byte_buffer *output);
/* Fills an empty set, which needs slot_set_free() whatever the result. */
[[nodiscard]] bool slot_set_parse(struct slot_set *slots, const char *text);
/* The same, but faster if `earlier` was parsed from the same text. */
[[nodiscard]] bool slot_set_parse_reusing(struct slot_set *slots, const char *text,
                                          const struct slot_set *earlier);

/* Bitmaps by slot. `bits` must cover every slot in `slots`. These count, and clear, those slots'
 * bits. */
uint32_t bitmap_count(const uint64_t *bits, const struct slot_set *slots);
void bitmap_clear(uint64_t *bits, const struct slot_set *slots);

static inline bool bitmap_contains(const uint64_t *bits, uint32_t slot)
{
    return bits[slot / 64] >> slot % 64 & 1;
}
