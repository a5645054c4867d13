/* The rules for names, and their encoding as znode names. */
#include <errno.h>
#include <string.h>

#include "recipes/base/names.h"
#include "tests/unit/suite.h"

static const struct {
    const char *name;
    int expected_object_errno, expected_member_errno;
} names[] = {
    {"db1", 0, 0},
    {"two words", 0, 0},
    {"备份", 0, 0},
    {"latin\xe9", 0, 0},
    {"ready", 0, EINVAL},
    {"events", 0, EINVAL},
    {"readyx", 0, 0},
    {"", EINVAL, EINVAL},
    {".hidden", EINVAL, EINVAL},
    {"a/b", EINVAL, EINVAL},
    {"tab\t", EINVAL, EINVAL},
    {"del\x7f", EINVAL, EINVAL},
    {"csi\xc2\x9b", EINVAL, EINVAL},
};

START_TEST(a_name_is_validated)
{
    ck_assert_int_eq(validate_name(names[_i].name).code, names[_i].expected_object_errno);
    ck_assert_int_eq(validate_member_name(names[_i].name).code, names[_i].expected_member_errno);
}
END_TEST

/* These encodings are part of the stored format. */
static const struct {
    const char *name, *znode;
} encodings[] = {
    {"two words", "two words"},
    {"备份", "备份"},
    {"100%", "100%"},
    {"%2f", "%2f"},
    {"%2F", "%252F"},
    {"🚀", "%F0%9F%9A%80"},
    {"\xee\x80\x80", "%EE%80%80"},
    {"\xef\xbf\xbd", "%EF%BF%BD"},
    {"latin\xe9", "latin%E9"},
    {"\xed\xa0\x80", "%ED%A0%80"},
};

START_TEST(a_name_has_one_encoding_as_a_znode)
{
    AUTO_FREE char *znode = encode_znode_name(encodings[_i].name);
    ck_assert_str_eq(znode, encodings[_i].znode);
    AUTO_FREE char *name = decode_canonical_znode_name(znode, validate_name);
    ck_assert_pstr_eq(name, encodings[_i].name);
}
END_TEST

static const char *const foreign_znodes[] = {"%41", "%2F", "%0A", ".x", "%00"};

START_TEST(a_noncanonical_encoding_is_rejected)
{
    AUTO_FREE char *name = decode_canonical_znode_name(foreign_znodes[_i], validate_name);
    ck_assert_ptr_null(name);
}
END_TEST

START_TEST(foreign_text_is_escaped)
{
    static const char raw[] = "é\x1b[2J\xc2\x9b\xff\n";
    AUTO_BUFFER struct byte_buffer escaped = {};
    buffer_append_escaped(&escaped, raw, strlen(raw));
    ck_assert_str_eq(escaped.bytes, "é\\x1b[2J\\xc2\\x9b\\xff\\x0a");
}
END_TEST

Suite *unit_suite(void)
{
    TCase *tests = tcase_create("names");
    tcase_add_loop_test(tests, a_name_is_validated, 0, COUNT_OF(names));
    tcase_add_loop_test(tests, a_name_has_one_encoding_as_a_znode, 0, COUNT_OF(encodings));
    tcase_add_loop_test(tests, a_noncanonical_encoding_is_rejected, 0, COUNT_OF(foreign_znodes));
    tcase_add_test(tests, foreign_text_is_escaped);
    Suite *suite = suite_create("names");
    suite_add_tcase(suite, tests);
    return suite;
}
