/* List files: the result does not depend on how the text was split into writes, or on what an
 * editor adds when it saves. */
#include "recipes/barrier/barrier.h"
#include "recipes/job/job.h"
#include "tests/fuzz/fuzz.h"

static const struct name_list_limits small_limits = {.max_names = 40,
                                                     .max_name_bytes = 12,
                                                     .max_total_bytes = 100,
                                                     .too_many_message = "too many; fewer",
                                                     .too_long_message = "too long; shorter",
                                                     .too_large_message = "too large; smaller"};

static struct error parse_list(const struct name_list_limits *limits,
                               const struct byte_buffer *text, size_t write_size,
                               struct byte_buffer *normalized)
{
    struct name_list_parser parser = {.limits = limits};
    struct error error = {};
    for (size_t offset = 0; offset < text->length && !error.code; offset += write_size)
        error = name_list_parse(&parser, text->bytes + offset,
                                write_size < text->length - offset ? write_size
                                                                   : text->length - offset);
    if (!error.code)
        error = name_list_finish(&parser);
    CHECK(is_explained(error));
    CHECK(parser.count <= limits->max_names);
    CHECK(parser.normalized.length - parser.count <= limits->max_total_bytes);
    buffer_append(normalized, parser.normalized.bytes, parser.normalized.length);
    name_list_parser_free(&parser);
    return error;
}

static void check_normalized(const struct name_list_limits *limits,
                             const struct byte_buffer *normalized)
{
    AUTO_BUFFER struct byte_buffer saved = {}, reparsed = {}, from_saved = {};
    AUTO_FREE char *copy = xstrdup(buffer_get_string(normalized));
    buffer_append_string(&saved, "\xef\xbb\xbf");
    for (char *cursor = copy; *cursor;) {
        const char *name = strsep(&cursor, "\n");
        CHECK(*name && strlen(name) <= limits->max_name_bytes);
        CHECK(!has_control_character(name, strlen(name)));
        CHECK(!limits->validate_name || !limits->validate_name(name).code);
        const char *padding = limits->is_exact ? "" : " \t";
        buffer_printf(&saved, "%s%s\r\n \r\n%s%s\r\n", name, padding, padding, name);
    }
    /* A normalized list is parsed again when it is read from a znode. */
    CHECK(!parse_list(limits, normalized, SIZE_MAX / 2, &reparsed).code &&
          texts_are_equal(normalized, &reparsed));
    CHECK(!parse_list(limits, &saved, 7, &from_saved).code &&
          texts_are_equal(normalized, &from_saved));
}

void fuzz(const struct byte_buffer *input)
{
    static const struct name_list_limits *const all_limits[] = {
        &small_limits, &barrier_expect_limits, &job_item_limits};
    for (size_t i = 0; i < COUNT_OF(all_limits); i++) {
        AUTO_BUFFER struct byte_buffer whole = {}, split = {};
        int error = parse_list(all_limits[i], input, SIZE_MAX / 2, &whole).code;
        CHECK(!error == !parse_list(all_limits[i], input, 1 + input->length % 5, &split).code);
        if (error)
            continue;
        CHECK(texts_are_equal(&whole, &split));
        check_normalized(all_limits[i], &whole);
    }
}
