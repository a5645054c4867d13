/* Lists and values as people save them. */
#include <errno.h>
#include <string.h>

#include "recipes/base/name_list.h"
#include "tests/unit/suite.h"

#define BOM "\xef\xbb\xbf"

static const struct name_list_limits rules = {
    .max_names = 3,
    .max_name_bytes = 8,
    .max_total_bytes = 16,
    .too_many_message = "many",
    .too_long_message = "long",
    .too_large_message = "large",
    .validate_name = validate_member_name,
};

static const struct {
    const char *written;
    /* The clean list, or the errno and its line. */
    const char *clean;
    int error;
    size_t line;
    bool is_exact;
} lists[] = {
    {"", .clean = ""},
    {"a\nb\n", .clean = "a\nb\n"},
    {BOM "a\r\n\r\n  b c \t\r\na\n\nd", .clean = "a\nb c\nd\n"},
    {"a\rb\r", .clean = "a\nb\n"},
    {"a\n" BOM "b\n " BOM BOM "c\n", .clean = "a\nb\nc\n"},
    {"readyx\n", .clean = "readyx\n"},
    {"12345678\nabcdefgh\n12345678\n", .clean = "12345678\nabcdefgh\n"},
    {"a\nready", .error = EINVAL, .line = 2},
    {"a\tb\n", .error = EINVAL, .line = 1},
    {"\xff\xfe", .error = EILSEQ, .line = 1},
    {"a\r\n123456789\r\n", .error = ENAMETOOLONG, .line = 2},
    {"a\nb\nc\nd\n", .error = ENOSPC, .line = 4},
    {"12345678\nabcdefgh\nx\n", .error = ENOSPC, .line = 3},
    {BOM "a\r\n \t\r\n" BOM "b c\r\r\nd\r", .clean = "a\nb c\nd\n", .is_exact = true},
    {"a\nb ", .error = EINVAL, .line = 2, .is_exact = true},
    {"a\t\r\n", .error = EINVAL, .line = 1, .is_exact = true},
    {"\n" BOM " a\n", .error = EINVAL, .line = 2, .is_exact = true},
    {"a\rb\n", .error = EINVAL, .line = 1, .is_exact = true},
    {"\ra\n", .error = EINVAL, .line = 1, .is_exact = true},
};

START_TEST(a_list_reads_the_same_however_its_writes_are_cut)
{
    const char *written = lists[_i].written;
    size_t length = strlen(written);
    struct name_list_limits case_rules = rules;
    case_rules.is_exact = lists[_i].is_exact;
    for (size_t piece = 1; piece <= length + 1; piece++) {
        struct name_list_parser reader = {.limits = &case_rules};
        struct error error = {};
        for (size_t at = 0; at < length && !error.code; at += piece)
            error =
                name_list_parse(&reader, written + at, at + piece < length ? piece : length - at);
        if (!error.code)
            error = name_list_finish(&reader);
        ck_assert_int_eq(error.code, lists[_i].error);
        if (error.code)
            ck_assert_uint_eq(reader.line_count + 1, lists[_i].line);
        else
            ck_assert_str_eq(buffer_get_string(&reader.normalized), lists[_i].clean);
        name_list_parser_free(&reader);
    }
}
END_TEST

START_TEST(a_value_is_trimmed_and_keeps_its_inner_lines)
{
    AUTO_BUFFER struct byte_buffer written = {};
    buffer_append_string(&written, BOM "\r\n  one\ntwo \r\n");
    AUTO_FREE char *value;
    ck_assert_int_eq(trim_value(&written, &value).code, 0);
    ck_assert_str_eq(value, "one\ntwo");
}
END_TEST

START_TEST(a_value_in_utf16_is_refused)
{
    AUTO_BUFFER struct byte_buffer written = {};
    buffer_append(&written, "5\0\n\0", 4);
    AUTO_FREE char *value;
    ck_assert_int_eq(trim_value(&written, &value).code, EILSEQ);
}
END_TEST

Suite *unit_suite(void)
{
    TCase *tests = tcase_create("lines");
    tcase_add_loop_test(tests, a_list_reads_the_same_however_its_writes_are_cut, 0,
                        COUNT_OF(lists));
    tcase_add_test(tests, a_value_is_trimmed_and_keeps_its_inner_lines);
    tcase_add_test(tests, a_value_in_utf16_is_refused);
    Suite *suite = suite_create("lines");
    suite_add_tcase(suite, tests);
    return suite;
}
