/* The records that a job's znodes hold. */
#include "recipes/job/format/assignment.h"
#include "recipes/job/format/mark_page.h"
#include "recipes/job/format/metadata.h"
#include "recipes/job/format/report.h"
#include "tests/fuzz/fuzz.h"

static bool copy_metadata(const struct byte_buffer *data, struct byte_buffer *copy)
{
    AUTO_METADATA struct job_metadata metadata;
    if (metadata_parse(&metadata, data).code)
        return false;
    metadata_format(&metadata, copy);
    return true;
}

static bool copy_assignment(const struct byte_buffer *data, struct byte_buffer *copy)
{
    AUTO_ASSIGNMENT struct assignment assignment = {};
    if (assignment_parse(&assignment, data).code)
        return false;
    assignment_format(&assignment, copy);
    return true;
}

static bool copy_page(const struct byte_buffer *data, struct byte_buffer *copy)
{
    AUTO_MARK_PAGE struct mark_page page;
    /* A page that was never written is not formatted. */
    if (mark_page_parse(&page, data).code || !page.generation)
        return false;
    mark_page_format(&page, copy);
    return true;
}

static bool copy_report(const struct byte_buffer *data, struct byte_buffer *copy)
{
    AUTO_REPORT struct status_report report = {};
    if (report_parse(&report, data).code)
        return false;
    report_format(&report, copy);
    return true;
}

static bool copy_list(const struct byte_buffer *data, struct byte_buffer *copy)
{
    AUTO_BUFFER struct byte_buffer stored = {}, layout = {};
    buffer_append(&stored, data->bytes, data->length);
    struct item_list *list = item_list_parse(&stored, 9);
    if (!list)
        return false;
    for (uint32_t i = 0; i < list->count; i++) {
        struct item item = item_list_get(list, list->order[i]);
        CHECK(!has_control_character(item.bytes, item.length));
        CHECK(item_list_find_file(list, item_file_name(item).string) == list->order[i]);
    }
    item_list_format_layout(list, &layout);
    buffer_printf(copy, "%s%s", buffer_get_string(&list->lines->buffer),
                  buffer_get_string(&layout));
    item_list_free(list);
    return true;
}

void fuzz(const struct byte_buffer *input)
{
    check_copy(copy_metadata, input);
    check_copy(copy_assignment, input);
    check_copy(copy_page, input);
    check_copy(copy_report, input);
    check_copy(copy_list, input);
}
