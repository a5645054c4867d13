#include "recipes/job/format/mark_page.h"

#include <inttypes.h>
#include <string.h>

#include "recipes/base/fields.h"

uint32_t count_mark_pages(uint32_t slot_count)
{
    return (slot_count + PAGE_SLOTS - 1) / PAGE_SLOTS;
}

bool marks_are_equal(struct mark left, struct mark right)
{
    return left.run == right.run && left.is_failure == right.is_failure;
}

void mark_page_format(const struct mark_page *page, struct byte_buffer *data)
{
    buffer_printf(data, "list %" PRIu64 "\n", page->generation);
    for (size_t first = 0, end = 0; first < PAGE_SLOTS; first = end) {
        struct mark mark = page->marks[first];
        while (end < PAGE_SLOTS && marks_are_equal(page->marks[end], mark))
            end++;
        if (mark.run)
            buffer_printf(data, "%s %zu %zu %" PRIu64 "\n", mark.is_failure ? "failed" : "finished",
                          first, end - first, mark.run);
    }
    buffer_append_string(data, buffer_get_string(&page->unknown_lines));
}

/* `value` is `FIRST COUNT RUN`, where FIRST is relative to the page. */
static bool parse_marks(struct mark_page *page, char *value, bool is_failure)
{
    uint64_t first, count, run;
    if (!parse_decimal(strsep(&value, " "), &first) || !value ||
        !parse_decimal(strsep(&value, " "), &count) || !value || !parse_decimal(value, &run) ||
        first > PAGE_SLOTS || count > PAGE_SLOTS - first || !run || run > RUN_MAX)
        return false;
    for (uint64_t i = first; i < first + count; i++)
        page->marks[i] = (struct mark){run, is_failure};
    return true;
}

static enum field_result parse_field(void *record, const char *key, char *value)
{
    struct mark_page *page = record;
    if (strcmp(key, "list") == 0)
        return field_result_from(parse_decimal(value, &page->generation));
    if (strcmp(key, "finished") == 0)
        return field_result_from(parse_marks(page, value, false));
    if (strcmp(key, "failed") == 0)
        return field_result_from(parse_marks(page, value, true));
    return FIELD_UNKNOWN_KEY;
}

struct error mark_page_parse(struct mark_page *page, const struct byte_buffer *data)
{
    *page = (struct mark_page){};
    AUTO_FREE char *storage = xmemdup0(buffer_get_string(data), data->length);
    struct error error =
        fields_parse(storage, data->length, parse_field, page, &page->unknown_lines);
    return error.code || page->generation || !data->length ? error : corrupt_record_error;
}

void mark_page_free(struct mark_page *page)
{
    buffer_free(&page->unknown_lines);
}
