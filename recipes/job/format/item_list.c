#include "recipes/job/format/item_list.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "recipes/base/fields.h"

static_assert(JOB_MAX_ITEMS == 100000 && ITEM_MAX_BYTES == 4096 && LIST_MAX_BYTES == 16 << 20,
              "the messages state these limits");
const struct name_list_limits job_item_limits = {
    .max_names = JOB_MAX_ITEMS,
    .max_name_bytes = ITEM_MAX_BYTES,
    .max_total_bytes = LIST_MAX_BYTES,
    .too_many_message = "the limit for a job is 100000 items; split the list between jobs",
    .too_long_message = "the limit for an item is 4096 bytes; shorten it",
    .too_large_message =
        "the limit for a job's items is 16 MiB in all; split the list between jobs",
    .is_exact = true,
};

struct item item_list_get(const struct item_list *list, uint32_t slot)
{
    assert(slot < list->slot_count);
    const struct item_entry *entry = &list->entries[slot];
    return (struct item){list->lines->buffer.bytes + entry->offset, entry->length};
}

static bool matches_item(struct item item, const void *key)
{
    const struct item *other = key;
    return item.length == other->length && memcmp(item.bytes, other->bytes, item.length) == 0;
}

static bool matches_file_name(struct item item, const void *key)
{
    return strcmp(item_file_name(item).string, key) == 0;
}

/* Returns the cell of the index that has the item, or the empty one where it belongs. If `matches`
 * is nullptr, only hashes are compared. */
static uint32_t *find_cell(const struct item_list *list, uint64_t hash,
                           bool (*matches)(struct item item, const void *key), const void *key)
{
    for (uint64_t i = hash ^ hash >> 32;; i++) {
        uint32_t *cell = &list->index[i & (list->index_size - 1)];
        if (!*cell || (list->entries[*cell - 1].hash == hash &&
                       (!matches || matches(item_list_get(list, *cell - 1), key))))
            return cell;
    }
}

/* For an empty cell, subtracting one gives NO_SLOT. */
uint32_t item_list_find(const struct item_list *list, struct item item)
{
    return *find_cell(list, item_hash(item), matches_item, &item) - 1;
}

uint32_t item_list_find_file(const struct item_list *list, const char *file_name)
{
    return *find_cell(list, file_name_hash(file_name), matches_file_name, file_name) - 1;
}

uint32_t item_list_find_hash(const struct item_list *list, uint64_t hash)
{
    return *find_cell(list, hash, nullptr, nullptr) - 1;
}

bool item_list_is_slot_unchanged(const struct item_list *list, uint32_t slot, uint64_t generation)
{
    return slot < list->slot_count && list->entries[slot].added_generation &&
           list->entries[slot].added_generation <= generation;
}

void item_list_filter_removed_slots(const struct item_list *list, uint64_t generation,
                                    struct slot_set *slots, struct slot_set *removed_slots)
{
    if (!slots->count ||
        (generation == list->generation && slots->ranges[slots->count - 1].end <= list->slot_count))
        return;
    AUTO_SLOT_SET struct slot_set changed_slots = {};
    FOR_EACH_SLOT (iterator, slots)
        if (!item_list_is_slot_unchanged(list, iterator.slot, generation))
            slot_set_append(&changed_slots, iterator.slot, iterator.slot + 1);
    if (changed_slots.count) {
        slot_set_remove(slots, &changed_slots);
        slot_set_add(removed_slots, &changed_slots);
    }
}

static struct item get_line(const struct item_list *list, size_t offset)
{
    const char *line = list->lines->buffer.bytes + offset;
    return (struct item){line, (size_t)(strchrnul(line, '\n') - line)};
}

/* Takes the reference to `lines`. */
static struct item_list *create_list(uint64_t generation, struct shared_buffer *lines)
{
    struct item_list *list = xcalloc(1, sizeof *list);
    *list = (struct item_list){.generation = generation, .lines = lines, .index_size = 1};
    for (size_t offset = 0; offset < lines->buffer.length;
         offset += get_line(list, offset).length + 1)
        list->count++;
    while (list->index_size <= 2 * (size_t)list->count)
        list->index_size *= 2;
    list->order = xcalloc(list->count, sizeof *list->order);
    list->index = xcalloc(list->index_size, sizeof *list->index);
    return list;
}

/* Builds `entries` and `index` from `order`. Returns false if an item or a slot occurs twice. */
static bool fill_entries(struct item_list *list, const uint64_t *added_generations)
{
    for (uint32_t line = 0; line < list->count; line++)
        if (list->order[line] >= list->slot_count)
            list->slot_count = list->order[line] + 1;
    list->entries = xcalloc(list->slot_count, sizeof *list->entries);
    for (uint32_t line = 0, offset = 0; line < list->count; line++) {
        struct item item = get_line(list, offset);
        struct item_entry *entry = &list->entries[list->order[line]];
        uint64_t hash = item_hash(item);
        uint32_t *cell = find_cell(list, hash, matches_item, &item);
        if (*cell || entry->added_generation)
            return false;
        *entry = (struct item_entry){hash, added_generations[line], offset, (uint32_t)item.length};
        *cell = list->order[line] + 1;
        offset += entry->length + 1;
    }
    return true;
}

struct item_list *item_list_create_empty(void)
{
    return create_list(0, shared_buffer_from(&(struct byte_buffer){}));
}

struct item_list *item_list_create_next(const struct item_list *old, struct shared_buffer *lines)
{
    struct item_list *list = create_list(old->generation + 1, shared_buffer_ref(lines));
    AUTO_FREE uint64_t *added_generations = xcalloc(list->count, sizeof *added_generations);
    AUTO_FREE bool *is_kept = xcalloc(old->slot_count, sizeof *is_kept);
    for (size_t line = 0, offset = 0; line < list->count; line++) {
        struct item item = get_line(list, offset);
        uint32_t slot = list->order[line] = item_list_find(old, item);
        added_generations[line] =
            slot == NO_SLOT ? list->generation : old->entries[slot].added_generation;
        if (slot != NO_SLOT)
            is_kept[slot] = true;
        offset += item.length + 1;
    }
    for (uint32_t line = 0, slot = 0; line < list->count; line++) {
        while (slot < old->slot_count && is_kept[slot])
            slot++;
        if (list->order[line] == NO_SLOT)
            list->order[line] = slot++;
    }
    [[maybe_unused]] bool is_valid = fill_entries(list, added_generations);
    assert(is_valid);
    return list;
}

void item_list_free(struct item_list *list)
{
    if (!list)
        return;
    shared_buffer_unref(list->lines);
    free(list->entries);
    free(list->order);
    free(list->index);
    free(list);
}

void item_list_format_layout(const struct item_list *list, struct byte_buffer *layout)
{
    buffer_append_string(layout, "\n");
    for (uint32_t line = 0, length; line < list->count; line += length) {
        uint32_t first = list->order[line];
        uint64_t added_generation = list->entries[first].added_generation;
        length = 1;
        while (line + length < list->count && list->order[line + length] == first + length &&
               list->entries[first + length].added_generation == added_generation)
            length++;
        buffer_printf(layout, "%" PRIu32 " %" PRIu32 " %" PRIu64 "\n", first, length,
                      added_generation);
    }
}

static bool parse_layout(struct item_list *list, char *layout)
{
    AUTO_FREE uint64_t *added_generations = xcalloc(list->count, sizeof *added_generations);
    uint32_t line = 0;
    for (char *key, *rest; (key = read_next_field(&layout, &rest));) {
        uint64_t first, length, added_generation;
        if (!parse_decimal(key, &first) || !parse_decimal(strsep(&rest, " "), &length) || !rest ||
            !parse_decimal(rest, &added_generation) || !added_generation ||
            added_generation > list->generation || first > JOB_MAX_ITEMS ||
            length > JOB_MAX_ITEMS - first || length > list->count - line)
            return false;
        for (uint32_t i = 0; i < length; i++, line++) {
            list->order[line] = (uint32_t)first + i;
            added_generations[line] = added_generation;
        }
    }
    return line == list->count && fill_entries(list, added_generations);
}

struct item_list *item_list_parse(struct byte_buffer *stored, uint64_t generation)
{
    const char *line = buffer_get_string(stored);
    bool is_valid = strlen(line) == stored->length;
    for (size_t count = 1; is_valid && *line != '\n'; count++) {
        const char *end = strchr(line, '\n');
        is_valid = end && end - line <= ITEM_MAX_BYTES && count <= JOB_MAX_ITEMS &&
                   !has_control_character(line, (size_t)(end - line));
        line = is_valid ? end + 1 : line;
    }
    if (!is_valid) {
        buffer_free(stored);
        return nullptr;
    }
    AUTO_FREE char *layout = xstrdup(line + 1);
    buffer_resize(stored, (size_t)(line - stored->bytes));
    struct item_list *list = create_list(generation, shared_buffer_from(stored));
    if (parse_layout(list, layout))
        return list;
    item_list_free(list);
    return nullptr;
}
