#include "recipes/job/format/assignment.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "recipes/base/fields.h"

struct assignment_entry *assignment_add_entry(struct assignment *assignment, const char *name,
                                              uint64_t membership)
{
    assignment->entries =
        array_grow(assignment->entries, assignment->entry_count, sizeof *assignment->entries);
    struct assignment_entry *entry = &assignment->entries[assignment->entry_count++];
    *entry = (struct assignment_entry){
        .name = xstrdup(name), .membership = membership, .target_count = NO_TARGET_COUNT};
    return entry;
}

void assignment_remove_entry(struct assignment *assignment, size_t index)
{
    assert(index < assignment->entry_count);
    struct assignment_entry *entry = &assignment->entries[index];
    free(entry->name);
    slot_set_free(&entry->slots);
    slot_set_free(&entry->removed_slots);
    buffer_free(&entry->unknown_lines);
    memmove(entry, entry + 1, (--assignment->entry_count - index) * sizeof *entry);
}

struct assignment_entry *assignment_find_entry(const struct assignment *assignment,
                                               const char *name)
{
    for (size_t i = 0; i < assignment->entry_count; i++)
        if (strcmp(assignment->entries[i].name, name) == 0)
            return &assignment->entries[i];
    return nullptr;
}

void assignment_add_tombstone(struct assignment *assignment, uint64_t hash)
{
    assignment->has_tombstone_overflow |= assignment->tombstone_count == ASSIGNMENT_MAX_TOMBSTONES;
    if (assignment->has_tombstone_overflow)
        return;
    assignment->tombstones = array_grow(assignment->tombstones, assignment->tombstone_count,
                                        sizeof *assignment->tombstones);
    assignment->tombstones[assignment->tombstone_count++] = hash;
}

static struct byte_buffer copy_lines(const struct byte_buffer *lines)
{
    struct byte_buffer copy = {};
    if (lines->length)
        buffer_append(&copy, lines->bytes, lines->length);
    return copy;
}

struct assignment assignment_copy(const struct assignment *assignment)
{
    struct assignment copy = {.generation = assignment->generation,
                              .unknown_lines = copy_lines(&assignment->unknown_lines)};
    memcpy(copy.host, assignment->host, sizeof copy.host);
    for (size_t i = 0; i < assignment->tombstone_count; i++)
        assignment_add_tombstone(&copy, assignment->tombstones[i]);
    copy.has_tombstone_overflow = assignment->has_tombstone_overflow;
    for (size_t i = 0; i < assignment->entry_count; i++) {
        struct assignment_entry original = assignment->entries[i];
        struct assignment_entry *entry =
            assignment_add_entry(&copy, original.name, original.membership);
        original.name = entry->name;
        original.slots = slot_set_copy(&original.slots);
        original.removed_slots = slot_set_copy(&original.removed_slots);
        original.unknown_lines = copy_lines(&original.unknown_lines);
        *entry = original;
    }
    return copy;
}

static bool entries_are_equal(const struct assignment_entry *left,
                              const struct assignment_entry *right)
{
    return left->membership == right->membership && left->mode == right->mode &&
           left->is_draining == right->is_draining &&
           left->has_idle_worker == right->has_idle_worker &&
           left->is_yield_requested == right->is_yield_requested &&
           left->steal_state == right->steal_state && left->target_count == right->target_count &&
           left->stealer_count == right->stealer_count &&
           slot_set_equals(&left->slots, &right->slots) &&
           slot_set_equals(&left->removed_slots, &right->removed_slots);
}

bool assignments_are_equal(const struct assignment *left, const struct assignment *right)
{
    bool are_equal =
        left->generation == right->generation && left->entry_count == right->entry_count &&
        left->has_tombstone_overflow == right->has_tombstone_overflow &&
        (left->has_tombstone_overflow || left->tombstone_count == right->tombstone_count);
    for (size_t i = 0; are_equal && !left->has_tombstone_overflow && i < left->tombstone_count; i++)
        are_equal = left->tombstones[i] == right->tombstones[i];
    for (size_t i = 0; are_equal && i < left->entry_count; i++)
        are_equal = entries_are_equal(&left->entries[i], &right->entries[i]);
    return are_equal;
}

void assignment_free(struct assignment *assignment)
{
    while (assignment->entry_count)
        assignment_remove_entry(assignment, assignment->entry_count - 1);
    free(assignment->entries);
    free(assignment->tombstones);
    buffer_free(&assignment->unknown_lines);
    *assignment = (struct assignment){};
}

void assignment_filter_removed_slots(struct assignment *assignment, const struct item_list *list)
{
    if (assignment->generation > list->generation)
        return;
    bool has_removed_slots = false;
    for (size_t i = 0; i < assignment->entry_count; i++) {
        struct assignment_entry *entry = &assignment->entries[i];
        item_list_filter_removed_slots(list, assignment->generation, &entry->slots,
                                       &entry->removed_slots);
        has_removed_slots |= entry->removed_slots.count > 0;
    }
    if (!has_removed_slots)
        assignment->generation = list->generation;
}

static void format_entry(const struct assignment_entry *entry, struct byte_buffer *data)
{
    buffer_printf(data, "instance %" PRIu64 " %s\n", entry->membership, entry->name);
    if (entry->mode != JOB_MODE_NONE)
        buffer_printf(data, "mode %s\n", job_mode_format(entry->mode));
    if (entry->is_draining)
        buffer_append_string(data, "draining\n");
    if (entry->steal_state != STEAL_HAS_BACKLOG)
        buffer_append_line(data,
                           entry->steal_state == STEAL_REQUESTS_WORK ? "requests_work" : "idle");
    if (entry->has_idle_worker)
        buffer_append_string(data, "idle_worker\n");
    if (entry->is_yield_requested)
        buffer_append_string(data, "yield_requested\n");
    if (entry->target_count != NO_TARGET_COUNT)
        buffer_printf(data, "target_count %" PRIu32 "\n", entry->target_count);
    if (entry->stealer_count)
        buffer_printf(data, "stealer_count %" PRIu32 "\n", entry->stealer_count);
    AUTO_SLOT_SET struct slot_set all_slots = slot_set_copy(&entry->removed_slots);
    if (entry->removed_slots.count)
        slot_set_add(&all_slots, &entry->slots);
    const struct slot_set *slots = entry->removed_slots.count ? &all_slots : &entry->slots;
    if (slots->count) {
        buffer_append_string(data, "slots ");
        slot_set_format(slots, data);
        buffer_append_string(data, "\n");
    }
    buffer_append_string(data, buffer_get_string(&entry->unknown_lines));
}

void assignment_format(const struct assignment *assignment, struct byte_buffer *data)
{
    buffer_printf(data, "list %" PRIu64 "\nhost %s\n", assignment->generation, assignment->host);
    if (assignment->has_tombstone_overflow)
        buffer_append_string(data, "tombstone_overflow\n");
    for (size_t i = 0; i < assignment->tombstone_count && !assignment->has_tombstone_overflow; i++)
        buffer_printf(data, "tombstone %016" PRIx64 "\n", assignment->tombstones[i]);
    buffer_append_string(data, buffer_get_string(&assignment->unknown_lines));
    for (size_t i = 0; i < assignment->entry_count; i++)
        format_entry(&assignment->entries[i], data);
}

static bool parse_count(const char *value, uint32_t *count)
{
    uint64_t number;
    if (!parse_decimal(value, &number) || number > JOB_MAX_ITEMS)
        return false;
    *count = (uint32_t)number;
    return true;
}

/* Entries keep their order and are only appended, so an entry's earlier index is at least `index`.
 */
static const struct slot_set *find_earlier_slots(const struct assignment *earlier, size_t index,
                                                 uint64_t membership)
{
    static const struct slot_set empty_set;
    while (index < earlier->entry_count && earlier->entries[index].membership != membership)
        index++;
    return index < earlier->entry_count ? &earlier->entries[index].slots : &empty_set;
}

struct parser {
    struct assignment *assignment;
    const struct assignment *earlier;
    /* The unknown lines since the latest `instance` line. */
    struct byte_buffer unknown_lines;
};

static void attach_unknown_lines(struct parser *parser)
{
    struct assignment *assignment = parser->assignment;
    if (assignment->entry_count)
        assignment->entries[assignment->entry_count - 1].unknown_lines = parser->unknown_lines;
    else
        assignment->unknown_lines = parser->unknown_lines;
    parser->unknown_lines = (struct byte_buffer){};
}

static enum field_result parse_entry_field(struct parser *parser, const char *key, char *value)
{
    size_t index = parser->assignment->entry_count - 1;
    struct assignment_entry *entry = &parser->assignment->entries[index];
    if (strcmp(key, "slots") == 0)
        return field_result_from(
            !entry->slots.parsed &&
            slot_set_parse_reusing(&entry->slots, value,
                                   find_earlier_slots(parser->earlier, index, entry->membership)));
    if (strcmp(key, "target_count") == 0)
        return field_result_from(parse_count(value, &entry->target_count));
    if (strcmp(key, "stealer_count") == 0)
        return field_result_from(parse_count(value, &entry->stealer_count));
    /* A mode that this version does not know is kept like an unknown key. */
    if (strcmp(key, "mode") == 0 && job_mode_parse(value) != JOB_MODE_NONE)
        entry->mode = job_mode_parse(value);
    else if (strcmp(key, "requests_work") == 0)
        entry->steal_state = STEAL_REQUESTS_WORK;
    else if (strcmp(key, "idle") == 0)
        entry->steal_state = STEAL_IDLE;
    else if (strcmp(key, "draining") == 0)
        entry->is_draining = true;
    else if (strcmp(key, "idle_worker") == 0)
        entry->has_idle_worker = true;
    else if (strcmp(key, "yield_requested") == 0)
        entry->is_yield_requested = true;
    else
        return FIELD_UNKNOWN_KEY;
    return FIELD_VALID;
}

static enum field_result parse_field(void *record, const char *key, char *value)
{
    struct parser *parser = record;
    struct assignment *assignment = parser->assignment;
    uint64_t number;
    if (strcmp(key, "instance") == 0) {
        if (!parse_decimal(strsep(&value, " "), &number) || !value || validate_name(value).code)
            return FIELD_INVALID;
        attach_unknown_lines(parser);
        assignment_add_entry(assignment, value, number);
    } else if (assignment->entry_count) {
        return parse_entry_field(parser, key, value);
    } else if (strcmp(key, "list") == 0) {
        return field_result_from(parse_decimal(value, &assignment->generation));
    } else if (strcmp(key, "host") == 0) {
        if (validate_name(value).code)
            return FIELD_INVALID;
        memcpy(assignment->host, value, strlen(value) + 1);
    } else if (strcmp(key, "tombstone") == 0) {
        if (!parse_hex(value, &number))
            return FIELD_INVALID;
        assignment_add_tombstone(assignment, number);
    } else if (strcmp(key, "tombstone_overflow") == 0) {
        assignment->has_tombstone_overflow = true;
    } else {
        return FIELD_UNKNOWN_KEY;
    }
    return FIELD_VALID;
}

struct error assignment_parse(struct assignment *assignment, const struct byte_buffer *data)
{
    return assignment_parse_reusing(assignment, data, &(struct assignment){});
}

struct error assignment_parse_reusing(struct assignment *assignment, const struct byte_buffer *data,
                                      const struct assignment *earlier)
{
    AUTO_FREE char *storage = xmemdup0(buffer_get_string(data), data->length);
    struct parser parser = {.assignment = assignment, .earlier = earlier};
    struct error error =
        fields_parse(storage, data->length, parse_field, &parser, &parser.unknown_lines);
    attach_unknown_lines(&parser);
    return error.code || assignment->host[0] ? error : corrupt_record_error;
}
