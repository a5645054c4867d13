#include "recipes/store/root_record.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

#include "recipes/base/fields.h"

/* Returns 0 unless the first line of `data` is `format NUMBER`. Every format keeps that line, so
 * it is parsed before, and independently of, the rest. */
static uint64_t parse_format_line(const struct byte_buffer *data)
{
    AUTO_FREE char *storage = xstrdup(buffer_get_string(data));
    char *cursor = storage, *value;
    const char *key = read_next_field(&cursor, &value);
    uint64_t format;
    return key && strcmp(key, "format") == 0 && parse_decimal(value, &format) ? format : 0;
}

static enum field_result parse_field(void *context, const char *key, char *value)
{
    struct root_record *record = context;
    uint64_t number;
    if (strcmp(key, "format") == 0)
        return field_result_from(parse_decimal(value, &number) && number == record->format);
    if (strcmp(key, "migrating_from") != 0)
        return FIELD_UNKNOWN_KEY;
    if (record->state == ROOT_CURRENT)
        record->state = ROOT_MIGRATING;
    return field_result_from(strcmp(value, "1") == 0);
}

struct root_record root_record_parse(const struct byte_buffer *data)
{
    if (!data->length)
        return (struct root_record){.state = ROOT_EMPTY};
    uint64_t format = parse_format_line(data);
    if (!format)
        return (struct root_record){.state = ROOT_FOREIGN};
    if (format > FORMAT_VERSION)
        return (struct root_record){.state = ROOT_UNSUPPORTED, .format = format};

    struct root_record record = {.state = format == 1 ? ROOT_FORMAT_1 : ROOT_CURRENT,
                                 .format = format};
    AUTO_FREE char *storage = xmemdup0(data->bytes, data->length);
    struct error error =
        fields_parse(storage, data->length, parse_field, &record, &record.unknown_lines);
    if (!error.code)
        return record;
    root_record_free(&record);
    if (error.code == unsupported_record_error.code)
        return (struct root_record){.state = ROOT_UNSUPPORTED, .format = format};
    return (struct root_record){.state = ROOT_FOREIGN};
}

void root_record_free(struct root_record *record)
{
    buffer_free(&record->unknown_lines);
}

void root_record_format(const struct root_record *record, struct byte_buffer *data)
{
    assert(record->state == ROOT_MIGRATING || record->state == ROOT_CURRENT);
    buffer_printf(data, "format %" PRIu64 "\n", FORMAT_VERSION);
    if (record->state == ROOT_MIGRATING)
        buffer_append_line(data, "migrating_from 1");
    buffer_append_string(data, buffer_get_string(&record->unknown_lines));
}

int root_record_validate(const struct root_record *record, const char *root_path, char **message)
{
    if (record->state == ROOT_FOREIGN) {
        *message = xasprintf("the znode %s holds another application's data; name a root of its "
                             "own, as in HOST:2181/coordfs",
                             root_path);
        return corrupt_record_error.code;
    }
    if (record->state != ROOT_UNSUPPORTED)
        return 0;
    if (record->format > FORMAT_VERSION)
        *message = xasprintf("the data under %s has format %" PRIu64 ", and this version knows "
                             "only up to %" PRIu64 "; upgrade coordfs",
                             root_path, record->format, FORMAT_VERSION);
    else
        *message = xasprintf("the data under %s requires a feature that this version lacks; "
                             "upgrade coordfs",
                             root_path);
    return unsupported_record_error.code;
}

void root_add_format_1_lockout(struct batch *batch)
{
    batch_create(batch, OP_DENY_CHILDREN, nullptr, FORMAT_1_REGISTRY_PATH);
}
