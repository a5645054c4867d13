#include "recipes/job/format/metadata.h"

#include <string.h>

#include "recipes/base/fields.h"
#include "recipes/job/format/mark_page.h"

/* The items, their newlines, and a layout with a line for each. */
constexpr uint64_t STORED_LIST_MAX_BYTES = LIST_MAX_BYTES + (uint64_t)JOB_MAX_ITEMS * 32;

/* `number_count` is 3, or 4 if a chunk's index follows the id. */
static bool parse_upload_id(const char *string, size_t number_count, struct upload_id *upload_id)
{
    uint64_t numbers[4] = {};
    bool is_parsed = parse_dashed(string, numbers, number_count);
    *upload_id = (struct upload_id){numbers[0], numbers[1], numbers[2]};
    return is_parsed;
}

bool chunk_name_parse(const char *name, struct upload_id *upload_id)
{
    return parse_upload_id(name, 4, upload_id);
}

bool upload_ids_are_equal(struct upload_id left, struct upload_id right)
{
    return left.generation == right.generation && left.session == right.session &&
           left.sequence == right.sequence;
}

void metadata_start_run(struct job_metadata *metadata, uint64_t run)
{
    metadata->run = run;
    metadata->command_count = 0;
}

bool metadata_has_command(const struct job_metadata *metadata, uint64_t command_hash)
{
    for (size_t i = 0; i < metadata->command_count; i++)
        if (metadata->command_hashes[i] == command_hash)
            return true;
    return false;
}

void metadata_format(const struct job_metadata *metadata, struct byte_buffer *data)
{
    buffer_printf(data, "id %016" PRIx64 "\nrun %" PRIu64 "\n", metadata->id, metadata->run);
    if (metadata->list.generation)
        buffer_printf(data, "list %" PRIx64 "-%016" PRIx64 "-%" PRIx64 "\nbytes %" PRIu64 "\n",
                      metadata->list.generation, metadata->list.session, metadata->list.sequence,
                      metadata->list_bytes);
    if (metadata->page_count)
        buffer_printf(data, "pages %" PRIu64 "\n", metadata->page_count);
    if (metadata->reset_count)
        buffer_printf(data, "resets %" PRIu64 "\n", metadata->reset_count);
    for (size_t i = 0; i < metadata->command_count; i++)
        buffer_printf(data, "command %016" PRIx64 "\n", metadata->command_hashes[i]);
    if (metadata->is_removed)
        buffer_append_string(data, "removed\n");
    buffer_append_string(data, buffer_get_string(&metadata->unknown_lines));
}

static enum field_result parse_field(void *record, const char *key, char *value)
{
    struct job_metadata *metadata = record;
    if (strcmp(key, "id") == 0)
        return field_result_from(parse_hex(value, &metadata->id));
    if (strcmp(key, "run") == 0)
        return field_result_from(parse_decimal(value, &metadata->run));
    if (strcmp(key, "list") == 0)
        return field_result_from(parse_upload_id(value, 3, &metadata->list));
    if (strcmp(key, "bytes") == 0)
        return field_result_from(parse_decimal(value, &metadata->list_bytes));
    if (strcmp(key, "pages") == 0)
        return field_result_from(parse_decimal(value, &metadata->page_count));
    if (strcmp(key, "resets") == 0)
        return field_result_from(parse_decimal(value, &metadata->reset_count));
    if (strcmp(key, "command") == 0) {
        if (metadata->command_count == METADATA_MAX_COMMANDS)
            return FIELD_INVALID;
        uint64_t *command_hash = &metadata->command_hashes[metadata->command_count++];
        return field_result_from(parse_hex(value, command_hash));
    }
    if (strcmp(key, "removed") != 0)
        return FIELD_UNKNOWN_KEY;
    metadata->is_removed = true;
    return FIELD_VALID;
}

static bool is_valid(const struct job_metadata *metadata)
{
    return metadata->id && metadata->run && metadata->run <= RUN_MAX &&
           metadata->list.generation < INT64_MAX &&
           !metadata->list.generation == !metadata->list_bytes &&
           metadata->list_bytes <= STORED_LIST_MAX_BYTES &&
           metadata->page_count <= count_mark_pages(JOB_MAX_ITEMS);
}

struct error metadata_parse(struct job_metadata *metadata, const struct byte_buffer *data)
{
    *metadata = (struct job_metadata){};
    AUTO_FREE char *storage = xmemdup0(buffer_get_string(data), data->length);
    struct error error =
        fields_parse(storage, data->length, parse_field, metadata, &metadata->unknown_lines);
    return error.code || is_valid(metadata) ? error : corrupt_record_error;
}

void metadata_free(struct job_metadata *metadata)
{
    buffer_free(&metadata->unknown_lines);
}

void metadata_format_removal_marker(struct byte_buffer *data)
{
    buffer_append_string(data, "id 1\nrun 1\nremoved\n");
}

bool metadata_is_removal_marker(const struct byte_buffer *data)
{
    AUTO_METADATA struct job_metadata metadata;
    return !metadata_parse(&metadata, data).code && metadata.is_removed;
}
