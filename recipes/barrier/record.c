#include "recipes/barrier/record.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "recipes/base/fields.h"
#include "recipes/base/names.h"
#include "recipes/runtime/mount_registry.h"

static const char *const state_names[] = {
    [ROUND_OPEN] = "open", [ROUND_RUNNING] = "running", [ROUND_BROKEN] = "broken"};

/* The decimal fields. Each is omitted when it is 0. */
static const struct {
    const char *key;
    size_t offset;
} number_fields[] = {
    {"size", offsetof(struct record, size)},
    {"expect_version", offsetof(struct record, expect_version)},
    {"round", offsetof(struct record, round)},
    {"evictions", offsetof(struct record, evictions)},
    {"needs_size_check", offsetof(struct record, needs_size_check)},
    {"pruned_through_round", offsetof(struct record, pruned_through_round)},
    {"no_notify", offsetof(struct record, no_notify)},
    {"unstarted_rounds", offsetof(struct record, unstarted_rounds)},
    {"round_size", offsetof(struct record, round_size)},
};

int roster_entry_compare(const void *left, const void *right)
{
    return strverscmp(((const struct roster_entry *)left)->name,
                      ((const struct roster_entry *)right)->name);
}

static bool parse_state(struct record *record, const char *value)
{
    for (size_t i = 0; i < COUNT_OF(state_names); i++) {
        record->state = (enum round_state)i;
        if (strcmp(value, state_names[i]) == 0)
            return true;
    }
    return false;
}

static bool parse_failed_round(struct record *record, const char *value, int error_code)
{
    if (record->failed_round_count == MAX_FAILED_ROUNDS)
        return false;
    struct failed_round *failed_round = &record->failed_rounds[record->failed_round_count++];
    failed_round->error = error_code;
    return parse_decimal(value, &failed_round->round);
}

static bool parse_roster_entry(struct roster_entry *entry, char *value)
{
    char *name;
    const char *session = read_next_field(&value, &name);
    if (!session)
        return false;
    entry->name = name;
    return parse_hex(session, &entry->session) && !validate_name(name).code;
}

static enum field_result parse_field(void *context, const char *key, char *value)
{
    struct record *record = context;
    if (strcmp(key, "member") == 0) {
        record->roster = array_grow(record->roster, record->roster_count, sizeof *record->roster);
        return field_result_from(
            parse_roster_entry(&record->roster[record->roster_count++], value));
    }
    if (strcmp(key, "evicted") == 0) {
        if (record->evicted_count == MAX_LOGGED_EVICTIONS)
            return FIELD_INVALID;
        return field_result_from(
            parse_roster_entry(&record->evicted[record->evicted_count++], value));
    }
    if (strcmp(key, "padding") == 0) {
        record->padding_bytes = strlen(value);
        return FIELD_VALID;
    }
    if (strcmp(key, "barrier") == 0)
        return field_result_from(parse_hex(value, &record->id));
    if (strcmp(key, "state") == 0)
        return field_result_from(parse_state(record, value));
    if (strcmp(key, "lost") == 0)
        return field_result_from(parse_failed_round(record, value, EOWNERDEAD));
    if (strcmp(key, "aborted") == 0)
        return field_result_from(parse_failed_round(record, value, ECANCELED));
    if (strcmp(key, "reason") == 0) {
        record->reason = value;
        return field_result_from(!has_control_character(value, strlen(value)));
    }
    for (size_t i = 0; i < COUNT_OF(number_fields); i++)
        if (strcmp(key, number_fields[i].key) == 0)
            return field_result_from(parse_decimal(
                value, (uint64_t *)(void *)((char *)record + number_fields[i].offset)));
    return FIELD_UNKNOWN_KEY;
}

static bool is_consistent(const struct record *record)
{
    int error_code = record_get_round_error(record, record->round);
    if (!record->id || record->size > MAX_MEMBER_COUNT || record->round >= INT64_MAX ||
        record->unstarted_rounds > record->round)
        return false;
    if (record->state == ROUND_RUNNING)
        return record->round && !error_code && record->roster_count == record->size && record->size;
    return record->state == ROUND_OPEN || error_code;
}

struct error barrier_record_parse(struct record *record, const struct byte_buffer *data)
{
    *record = (struct record){.storage = xmemdup0(buffer_get_string(data), data->length)};
    struct error error =
        fields_parse(record->storage, data->length, parse_field, record, &record->unknown_lines);
    if (!error.code && !is_consistent(record))
        error = corrupt_record_error;
    if (error.code)
        record_free(record);
    return error;
}

void record_format(const struct record *record, struct byte_buffer *data)
{
    buffer_printf(data, "barrier %016" PRIx64 "\nstate %s\n", record->id,
                  state_names[record->state]);
    for (size_t i = 0; i < COUNT_OF(number_fields); i++) {
        uint64_t value =
            *(const uint64_t *)(const void *)((const char *)record + number_fields[i].offset);
        if (value)
            buffer_printf(data, "%s %" PRIu64 "\n", number_fields[i].key, value);
    }
    for (size_t i = 0; i < record->failed_round_count; i++)
        buffer_printf(data, "%s %" PRIu64 "\n",
                      record->failed_rounds[i].error == ECANCELED ? "aborted" : "lost",
                      record->failed_rounds[i].round);
    if (record->reason)
        buffer_printf(data, "reason %s\n", record->reason);
    for (size_t i = 0; i < record->roster_count; i++)
        buffer_printf(data, "member " PRI_SESSION " %s\n", record->roster[i].session,
                      record->roster[i].name);
    for (size_t i = 0; i < record->evicted_count; i++)
        buffer_printf(data, "evicted " PRI_SESSION " %s\n", record->evicted[i].session,
                      record->evicted[i].name);
    buffer_append_string(data, buffer_get_string(&record->unknown_lines));
    if (record->padding_bytes)
        buffer_printf(data, "padding %0*d\n", (int)record->padding_bytes, 0);
}

size_t record_get_length(const struct record *record)
{
    AUTO_BUFFER struct byte_buffer data = {};
    record_format(record, &data);
    return data.length;
}

/* The length of the longest prefix of `string` that has whole characters and at most `limit`
 * bytes. */
static size_t get_prefix_length(const char *string, size_t limit)
{
    size_t length = strnlen(string, limit);
    while (length && (string[length] & 0xc0) == 0x80)
        length--;
    return length;
}

void record_format_to_length(const struct record *record, size_t length, struct byte_buffer *data)
{
    struct record fitted = *record;
    fitted.padding_bytes = 1;
    fitted.evicted_count = 0;
    fitted.reason = record->reason ? "" : nullptr;
    size_t spare_bytes = length - MIN(length, record_get_length(&fitted));
    AUTO_FREE char *reason = nullptr;
    if (record->reason) {
        fitted.reason = reason =
            xmemdup0(record->reason, get_prefix_length(record->reason, spare_bytes));
        spare_bytes -= strlen(reason);
    }
    fitted.padding_bytes += spare_bytes;
    record_format(&fitted, data);
}

void record_free(struct record *record)
{
    free(record->roster);
    buffer_free(&record->unknown_lines);
    free(record->storage);
    *record = (struct record){};
}

void record_start(struct record *record)
{
    assert(record->state == ROUND_OPEN);
    record->round++;
    record->state = ROUND_RUNNING;
    record->reason = nullptr;
    record->needs_size_check = record->unstarted_rounds = record->round_size = 0;
    record->evicted_count = 0;
}

void record_shorten_roster(struct record *record, size_t count)
{
    if (count >= record->roster_count)
        return;
    if (!record->round_size)
        record->round_size = record->roster_count;
    record->roster_count = count;
}

bool record_advance(struct record *record)
{
    if (record->state == ROUND_RUNNING)
        record->state = ROUND_OPEN;
    else if (record->state == ROUND_OPEN && record->size && record->roster_count == record->size &&
             !record->round_size)
        record_start(record);
    else
        return false;
    return true;
}

void record_fail_round(struct record *record, int error_code, const char *reason)
{
    assert(error_code == EOWNERDEAD || error_code == ECANCELED);
    if (record->failed_round_count == MAX_FAILED_ROUNDS) {
        record->pruned_through_round = record->failed_rounds[0].round;
        memmove(record->failed_rounds, record->failed_rounds + 1,
                --record->failed_round_count * sizeof *record->failed_rounds);
    }
    record->failed_rounds[record->failed_round_count++] =
        (struct failed_round){record->round, error_code};
    record->state = ROUND_BROKEN;
    record->reason = reason;
}

int record_get_round_error(const struct record *record, uint64_t round)
{
    for (size_t i = 0; i < record->failed_round_count; i++)
        if (record->failed_rounds[i].round == round)
            return record->failed_rounds[i].error;
    return round && round <= record->pruned_through_round ? ESTALE : 0;
}
