#include "recipes/job/format/report.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "recipes/base/fields.h"

static void format_slots(const char *key, const struct slot_set *slots, struct byte_buffer *data)
{
    if (!slots->count)
        return;
    buffer_printf(data, "%s ", key);
    slot_set_format(slots, data);
    buffer_append_string(data, "\n");
}

void report_format(const struct status_report *report, struct byte_buffer *data)
{
    buffer_printf(data, "assignment %" PRId64 "\nlist %" PRIu64 "\n", report->assignment_zxid,
                  report->generation);
    format_slots("claimed", &report->claimed_slots, data);
    format_slots("revoking", &report->revoking_slots, data);
    for (const char *line = buffer_get_string(&report->token_lines), *end;
         (end = strchr(line, '\n')); line = end + 1) {
        buffer_append_string(data, end == line ? "tokens" : "tokens ");
        buffer_append(data, line, (size_t)(end + 1 - line));
    }
}

static void parse_slots(struct slot_set *slots, const char *value)
{
    slot_set_free(slots);
    if (!slot_set_parse(slots, value))
        slot_set_free(slots);
}

static enum field_result parse_field(void *record, const char *key, char *value)
{
    struct status_report *report = record;
    uint64_t number;
    if (strcmp(key, "assignment") == 0 && parse_decimal(value, &number) && number <= INT64_MAX)
        report->assignment_zxid = (int64_t)number;
    else if (strcmp(key, "list") == 0 && parse_decimal(value, &number))
        report->generation = number;
    else if (strcmp(key, "claimed") == 0)
        parse_slots(&report->claimed_slots, value);
    else if (strcmp(key, "revoking") == 0)
        parse_slots(&report->revoking_slots, value);
    else if (strcmp(key, "tokens") == 0)
        buffer_append_line(&report->token_lines, value);
    else
        return FIELD_UNKNOWN_KEY;
    return FIELD_VALID;
}

struct error report_parse(struct status_report *report, const struct byte_buffer *data)
{
    AUTO_FREE char *storage = xmemdup0(buffer_get_string(data), data->length);
    struct error error = fields_parse(storage, data->length, parse_field, report, nullptr);
    return error.code == EPROTONOSUPPORT ? error : NO_ERROR;
}

void report_free(struct status_report *report)
{
    slot_set_free(&report->claimed_slots);
    slot_set_free(&report->revoking_slots);
    buffer_free(&report->token_lines);
    *report = (struct status_report){};
}
