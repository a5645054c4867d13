#include "recipes/gate/record.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "recipes/base/fields.h"
#include "recipes/base/names.h"
#include "recipes/runtime/mount_registry.h"

/* `context` is an int64_t. */
static enum field_result parse_gate_field(void *context, const char *key, char *value)
{
    if (strcmp(key, "last_open_zxid") != 0)
        return FIELD_UNKNOWN_KEY;
    uint64_t zxid;
    if (!parse_decimal(value, &zxid) || zxid > INT64_MAX)
        return FIELD_INVALID;
    *(int64_t *)context = (int64_t)zxid;
    return FIELD_VALID;
}

struct error gate_record_parse(struct gate_record *record, const struct byte_buffer *data)
{
    gate_record_free(record);
    if (!data->length)
        return NO_ERROR;
    AUTO_FREE char *storage = xmemdup0(data->bytes, data->length);
    int64_t zxid = -1;
    struct error error =
        fields_parse(storage, data->length, parse_gate_field, &zxid, &record->unknown_lines);
    if (!error.code && zxid < 0)
        error = corrupt_record_error;
    if (error.code)
        gate_record_free(record);
    else
        record->last_open_zxid = zxid;
    return error;
}

void gate_record_format(const struct gate_record *record, struct byte_buffer *data)
{
    buffer_printf(data, "last_open_zxid %" PRId64 "\n%s", record->last_open_zxid,
                  buffer_get_string(&record->unknown_lines));
}

void gate_record_free(struct gate_record *record)
{
    buffer_free(&record->unknown_lines);
    *record = (struct gate_record){};
}

/* An invalid value counts as absent, so that no data makes a hold corrupt. */
static enum field_result parse_hold_field(void *context, const char *key, char *value)
{
    struct hold_record *record = context;
    uint64_t number;
    if (strcmp(key, "locked") == 0)
        record->owner = parse_hex(value, &number) ? number : 0;
    else if (strcmp(key, "creation_id") == 0)
        record->creation_id = parse_hex(value, &number) ? number : 0;
    else if (strcmp(key, "abandoned") == 0)
        record->is_abandoned = true;
    else
        return FIELD_UNKNOWN_KEY;
    return FIELD_VALID;
}

void hold_record_parse(struct hold_record *record, const struct byte_buffer *data)
{
    hold_record_free(record);
    AUTO_FREE char *storage = xstrdup(buffer_get_string(data));
    char *cursor = storage, *value;
    const char *key = read_next_field(&cursor, &value);
    if (!key || strcmp(key, "host") != 0 || !*value)
        return;
    struct byte_buffer host = {};
    buffer_append_escaped(&host, value, strnlen(value, NAME_MAX_BYTES));
    record->host = buffer_detach(&host);
    record->is_unsupported =
        cursor &&
        fields_parse(cursor, strlen(cursor), parse_hold_field, record, &record->unknown_lines).code;
    record->is_abandoned &= !record->owner;
}

void hold_record_format(const struct hold_record *record, struct byte_buffer *data)
{
    assert(record->host);
    buffer_printf(data, "host %s\n", record->host);
    /* The two lines are equally long: past a byte quota, no write may change a znode's length. */
    if (record->owner)
        buffer_printf(data, "locked " PRI_SESSION "\n", record->owner);
    else if (record->is_abandoned)
        buffer_append_string(data, "abandoned .............\n");
    if (record->creation_id)
        buffer_printf(data, "creation_id %016" PRIx64 "\n", record->creation_id);
    buffer_append_string(data, buffer_get_string(&record->unknown_lines));
}

void hold_record_free(struct hold_record *record)
{
    free(record->host);
    buffer_free(&record->unknown_lines);
    *record = (struct hold_record){};
}
