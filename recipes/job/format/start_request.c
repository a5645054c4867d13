#include "recipes/job/format/start_request.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "recipes/base/fields.h"
#include "recipes/job/format/item_list.h"
#include "recipes/job/format/mark_page.h"

static const struct error malformed_request_error = {
    EINVAL, "the start request has a missing, unknown or invalid field; run `coordfs work` of the "
            "same version as the mount"};

void start_request_format(const struct start_request *request, struct byte_buffer *data)
{
    buffer_printf(data, "name %s\nmode %s\n", request->name, job_mode_format(request->mode));
    if (request->run)
        buffer_printf(data, "run %" PRIu64 "\n", request->run);
    if (request->starts_next_run)
        buffer_append_line(data, "run next");
    if (request->command_hash)
        buffer_printf(data, "command %016" PRIx64 "\n", request->command_hash);
    if (request->retries_failed)
        buffer_append_line(data, "retry-failed");
    if (request->keeps_items)
        buffer_append_line(data, "keep-items");
    if (request->has_list)
        buffer_append_line(data, "items");
}

static bool parse_field(struct start_request *request, const char *key, const char *value)
{
    if (strcmp(key, "name") == 0 && !validate_name(value).code)
        memcpy(request->name, value, strlen(value) + 1);
    else if (strcmp(key, "mode") == 0)
        request->mode = job_mode_parse(value);
    else if (strcmp(key, "run") == 0 && strcmp(value, "next") == 0)
        request->starts_next_run = true;
    else if (strcmp(key, "run") == 0)
        return parse_decimal(value, &request->run) && request->run && request->run <= RUN_MAX;
    else if (strcmp(key, "command") == 0)
        return parse_hex(value, &request->command_hash);
    else if (strcmp(key, "retry-failed") == 0)
        request->retries_failed = true;
    else if (strcmp(key, "keep-items") == 0)
        request->keeps_items = true;
    else
        return false;
    return true;
}

static bool is_consistent(const struct start_request *request)
{
    if (request->starts_next_run && (request->run || request->mode != JOB_MODE_BATCH))
        return false;
    return *request->name && request->mode != JOB_MODE_NONE &&
           !(request->run && request->mode == JOB_MODE_SERVICE);
}

static struct error parse_list(struct start_request *request, const char *bytes, size_t length,
                               struct byte_buffer *lines)
{
    struct name_list_parser parser = {.limits = &job_item_limits};
    struct error error = name_list_parse(&parser, bytes, length);
    if (!error.code)
        error = name_list_finish(&parser);
    if (!error.code) {
        request->item_count = parser.count;
        *lines = parser.normalized;
        parser.normalized = (struct byte_buffer){};
    }
    name_list_parser_free(&parser);
    return error;
}

struct error start_request_parse(struct start_request *request, const struct byte_buffer *data,
                                 struct byte_buffer *lines)
{
    static const char list_marker[] = "\nitems\n";
    const char *bytes = buffer_get_string(data), *marker = strstr(bytes, list_marker);
    *request = (struct start_request){.has_list = marker != nullptr};
    size_t fields_length = marker ? (size_t)(marker - bytes) : data->length;
    AUTO_FREE char *fields = xmemdup0(bytes, fields_length);
    if (strlen(fields) != fields_length)
        return malformed_request_error;
    for (char *cursor = fields, *key, *value; (key = read_next_field(&cursor, &value));)
        if (!parse_field(request, key, value))
            return malformed_request_error;
    if (!is_consistent(request))
        return malformed_request_error;
    size_t offset = marker ? fields_length + strlen(list_marker) : data->length;
    return parse_list(request, bytes + offset, data->length - offset, lines);
}
