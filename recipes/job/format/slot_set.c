#include "recipes/job/format/slot_set.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "recipes/job/format/item.h"

struct parsed_slots {
    size_t reference_count;
    uint32_t slot_count;
    char text[];
};

static void reserve_ranges(struct slot_set *slots, size_t count)
{
    if (count <= slots->capacity)
        return;
    slots->capacity = MAX(count, 2 * slots->capacity);
    slots->ranges = xreallocarray(slots->ranges, slots->capacity, sizeof *slots->ranges);
}

static struct slot_set copy_ranges(const struct slot_set *slots)
{
    struct slot_set copy = {.count = slots->count};
    reserve_ranges(&copy, slots->count);
    if (copy.ranges)
        memcpy(copy.ranges, slots->ranges, slots->count * sizeof *slots->ranges);
    return copy;
}

void slot_set_append(struct slot_set *slots, uint32_t first, uint32_t end)
{
    if (first >= end)
        return;
    assert(!slots->count || slots->ranges[slots->count - 1].end <= first);
    if (slots->parsed) {
        struct slot_set unshared = copy_ranges(slots);
        slot_set_free(slots);
        *slots = unshared;
    }
    if (slots->count && slots->ranges[slots->count - 1].end == first) {
        slots->ranges[slots->count - 1].end = end;
        return;
    }
    reserve_ranges(slots, slots->count + 1);
    slots->ranges[slots->count++] = (struct slot_range){first, end};
}

void slot_set_free(struct slot_set *slots)
{
    if (!slots->parsed || --slots->parsed->reference_count == 0) {
        free(slots->ranges);
        free(slots->parsed);
    }
    *slots = (struct slot_set){};
}

uint32_t slot_set_count(const struct slot_set *slots)
{
    if (slots->parsed)
        return slots->parsed->slot_count;
    uint32_t slot_count = 0;
    for (size_t i = 0; i < slots->count; i++)
        slot_count += slots->ranges[i].end - slots->ranges[i].first;
    return slot_count;
}

static int compare_slot_to_range(const void *key, const void *element)
{
    uint32_t slot = *(const uint32_t *)key;
    const struct slot_range *range = element;
    return (slot >= range->end) - (slot < range->first);
}

bool slot_set_contains(const struct slot_set *slots, uint32_t slot)
{
    return slots->count && bsearch(&slot, slots->ranges, slots->count, sizeof *slots->ranges,
                                   compare_slot_to_range);
}

bool slot_set_equals(const struct slot_set *left, const struct slot_set *right)
{
    return left->count == right->count &&
           (!left->count || left->ranges == right->ranges ||
            memcmp(left->ranges, right->ranges, left->count * sizeof *left->ranges) == 0);
}

struct slot_set slot_set_copy(const struct slot_set *slots)
{
    if (!slots->parsed)
        return copy_ranges(slots);
    slots->parsed->reference_count++;
    return *slots;
}

void slot_set_add(struct slot_set *slots, const struct slot_set *added)
{
    if (!added->count)
        return;
    struct slot_set result = {};
    reserve_ranges(&result, slots->count + added->count);
    uint32_t covered_end = 0;
    for (size_t i = 0, j = 0; i < slots->count || j < added->count;) {
        bool is_own_next = j == added->count ||
                           (i < slots->count && slots->ranges[i].first < added->ranges[j].first);
        struct slot_range range = is_own_next ? slots->ranges[i++] : added->ranges[j++];
        slot_set_append(&result, MAX(range.first, covered_end), range.end);
        covered_end = MAX(range.end, covered_end);
    }
    slot_set_free(slots);
    *slots = result;
}

void slot_set_remove(struct slot_set *slots, const struct slot_set *removed)
{
    if (!removed->count)
        return;
    struct slot_set difference = {};
    reserve_ranges(&difference, slots->count);
    for (size_t i = 0, j = 0; i < slots->count; i++) {
        struct slot_range range = slots->ranges[i];
        for (; j < removed->count && removed->ranges[j].first < range.end; j++) {
            slot_set_append(&difference, range.first, removed->ranges[j].first);
            range.first = MAX(range.first, removed->ranges[j].end);
            if (range.first > range.end)
                break;
        }
        slot_set_append(&difference, range.first, range.end);
    }
    slot_set_free(slots);
    *slots = difference;
}

bool slot_iterator_next(struct slot_iterator *iterator)
{
    if (++iterator->slot < iterator->end)
        return true;
    if (iterator->next_range == iterator->slots->count)
        return false;
    struct slot_range range = iterator->slots->ranges[iterator->next_range++];
    iterator->slot = range.first;
    iterator->end = range.end;
    return true;
}

/* Much faster than printf, which matters: with many instances nearly every slot is a range. */
static char *format_hex(char *output, uint32_t number)
{
    for (int shift = (31 - __builtin_clz(number | 1)) / 4 * 4; shift >= 0; shift -= 4)
        *output++ = "0123456789abcdef"[number >> shift & 15];
    return output;
}

/* Returns the end of the number, or nullptr if there is no digit. Stops once it exceeds every slot.
 */
static const char *scan_hex(const char *input, uint32_t *number)
{
    const char *start = input;
    for (*number = 0; *number <= JOB_MAX_ITEMS; input++) {
        uint32_t digit = (uint32_t)*input - '0', letter = (uint32_t)*input - 'a';
        if (digit >= 10 && letter >= 6)
            break;
        *number = *number * 16 + (digit < 10 ? digit : letter + 10);
    }
    return input == start ? nullptr : input;
}

void slot_set_format(const struct slot_set *slots, struct byte_buffer *output)
{
    if (slots->parsed) {
        buffer_append_string(output, slots->parsed->text);
        return;
    }
    size_t length = output->length;
    buffer_resize(output, length + slots->count * sizeof ",fffff+fffff");
    char *cursor = output->bytes + length;
    for (size_t i = 0; i < slots->count; i++) {
        struct slot_range range = slots->ranges[i];
        if (i)
            *cursor++ = ',';
        cursor = format_hex(cursor, range.first - (i ? slots->ranges[i - 1].end : 0));
        if (range.end - range.first > 1) {
            *cursor++ = '+';
            cursor = format_hex(cursor, range.end - range.first);
        }
    }
    buffer_resize(output, (size_t)(cursor - output->bytes));
}

bool slot_set_parse(struct slot_set *slots, const char *text)
{
    const char *cursor = text;
    size_t text_bytes = strlen(cursor) + 1;
    reserve_ranges(slots, text_bytes / 4);
    for (uint32_t end = 0; *cursor; cursor += *cursor == ',') {
        uint32_t gap, length = 1;
        cursor = scan_hex(cursor, &gap);
        if (cursor && *cursor == '+')
            cursor = scan_hex(cursor + 1, &length);
        if (!cursor || (*cursor && *cursor != ',') || end + gap + length > JOB_MAX_ITEMS)
            return false;
        end += gap + length;
        slot_set_append(slots, end - length, end);
    }
    struct parsed_slots *parsed = xcalloc(1, sizeof *parsed + text_bytes);
    parsed->reference_count = 1;
    parsed->slot_count = slot_set_count(slots);
    memcpy(parsed->text, text, text_bytes);
    slots->parsed = parsed;
    return true;
}

bool slot_set_parse_reusing(struct slot_set *slots, const char *text,
                            const struct slot_set *earlier)
{
    if (!earlier->parsed || strcmp(earlier->parsed->text, text) != 0)
        return slot_set_parse(slots, text);
    *slots = slot_set_copy(earlier);
    return true;
}

/* The bits of `range` that are input word `index`. */
static uint64_t get_word_mask(struct slot_range range, uint32_t index)
{
    uint64_t mask = UINT64_MAX;
    if (index == range.first / 64)
        mask &= UINT64_MAX << range.first % 64;
    if (index == (range.end - 1) / 64)
        mask &= UINT64_MAX >> (63 - (range.end - 1) % 64);
    return mask;
}

uint32_t bitmap_count(const uint64_t *bits, const struct slot_set *slots)
{
    uint32_t count = 0;
    for (size_t i = 0; i < slots->count; i++) {
        struct slot_range range = slots->ranges[i];
        if (range.end - range.first == 1)
            count += bitmap_contains(bits, range.first);
        else
            for (uint32_t word = range.first / 64; word * 64 < range.end; word++)
                count += (uint32_t)__builtin_popcountll(bits[word] & get_word_mask(range, word));
    }
    return count;
}

void bitmap_clear(uint64_t *bits, const struct slot_set *slots)
{
    for (size_t i = 0; i < slots->count; i++) {
        struct slot_range range = slots->ranges[i];
        if (range.end - range.first == 1)
            bits[range.first / 64] &= ~((uint64_t)1 << range.first % 64);
        else
            for (uint32_t word = range.first / 64; word * 64 < range.end; word++)
                bits[word] &= ~get_word_mask(range, word);
    }
}
