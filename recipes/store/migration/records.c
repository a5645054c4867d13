#include "recipes/store/migration/records.h"

#include <inttypes.h>
#include <string.h>

#include "recipes/base/fields.h"

static const struct {
    const char *format_1_key, *format_2_key;
} renamed_barrier_keys[] = {
    {"expect", "expect_version"},
    {"long_names", "needs_size_check"},
    {"forgotten", "pruned_through_round"},
};

static bool parse_record(const struct byte_buffer *data, field_parser *parse_field, void *record)
{
    AUTO_FREE char *storage = xmemdup0(buffer_get_string(data), data->length);
    return !fields_parse(storage, data->length, parse_field, record, nullptr).code;
}

struct barrier_conversion {
    uint64_t id;
    struct byte_buffer *output;
};

static enum field_result convert_barrier_field(void *record, const char *key, char *value)
{
    struct barrier_conversion *conversion = record;
    if (strcmp(key, "barrier") == 0 && !parse_hex(value, &conversion->id))
        return FIELD_INVALID;
    for (size_t i = 0; i < COUNT_OF(renamed_barrier_keys); i++)
        if (strcmp(key, renamed_barrier_keys[i].format_1_key) == 0)
            key = renamed_barrier_keys[i].format_2_key;
    buffer_printf(conversion->output, "%s%s%s\n", key, *value ? " " : "", value);
    return FIELD_VALID;
}

bool convert_barrier_record(const struct byte_buffer *data, uint64_t *id,
                            struct byte_buffer *output)
{
    struct barrier_conversion conversion = {.output = output};
    bool is_valid = parse_record(data, convert_barrier_field, &conversion) && conversion.id;
    *id = conversion.id;
    return is_valid;
}

bool convert_gate_record(const struct byte_buffer *data, int64_t modified_zxid,
                         struct byte_buffer *output)
{
    /* Format 1 gives a meaning to the first line only. */
    AUTO_FREE char *storage = xstrdup(buffer_get_string(data));
    if (strlen(storage) != data->length)
        return false;
    char *cursor = storage, *value;
    const char *key = read_next_field(&cursor, &value);
    uint64_t zxid;
    if (!key || strcmp(key, "opened") != 0 || !parse_decimal(value, &zxid) || zxid > INT64_MAX)
        return false;
    /* A mount ignores a zxid that is not below `modified_zxid`, which was copied from another
     * ensemble. Rewriting the znode raises `modified_zxid`, and must not make that zxid valid. */
    if ((int64_t)zxid >= modified_zxid)
        zxid = 0;
    buffer_printf(output, "last_open_zxid %" PRIu64 "\n%s", zxid, cursor ? cursor : "");
    return true;
}

struct job_fields {
    struct job_identity identity;
    uint64_t run;
};

static enum field_result parse_job_field(void *record, const char *key, char *value)
{
    struct job_fields *fields = record;
    if (strcmp(key, "id") == 0)
        return field_result_from(parse_hex(value, &fields->identity.id));
    if (strcmp(key, "run") == 0)
        return field_result_from(parse_decimal(value, &fields->run));
    if (strcmp(key, "removed") != 0)
        return FIELD_UNKNOWN_KEY;
    fields->identity.is_removed = true;
    return FIELD_VALID;
}

bool parse_job_identity(const struct byte_buffer *data, struct job_identity *job)
{
    struct job_fields fields = {};
    bool is_valid =
        parse_record(data, parse_job_field, &fields) && fields.identity.id && fields.run;
    *job = fields.identity;
    return is_valid;
}
