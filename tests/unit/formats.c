/* The root record, and the conversion of format 1 records. */
#include <string.h>

#include "recipes/store/migration/records.h"
#include "recipes/store/root_record.h"
#include "tests/unit/suite.h"

static struct byte_buffer buffer_from_string(const char *string)
{
    struct byte_buffer buffer = {};
    buffer_append_string(&buffer, string);
    return buffer;
}

static const struct {
    const char *data;
    enum root_state state;
    /* Part of the error message, or nullptr. */
    const char *message;
} root_cases[] = {
    {"", ROOT_EMPTY, nullptr},
    {"format 1\n", ROOT_FORMAT_1, nullptr},
    {"format 2\nmigrating_from 1\n", ROOT_MIGRATING, nullptr},
    {"format 2", ROOT_CURRENT, nullptr},
    {"format 2\nowner team a\n", ROOT_CURRENT, nullptr},
    {"format 2\nrequires tenants\n", ROOT_UNSUPPORTED, "upgrade coordfs"},
    {"format 3\nmigrating_from 2\n", ROOT_UNSUPPORTED, "upgrade coordfs"},
    {"format 0\n", ROOT_FOREIGN, "another application"},
    {"format one\n", ROOT_FOREIGN, "another application"},
    {"format 2\nformat 1\n", ROOT_FOREIGN, "another application"},
    {"requires java\nformat 2\n", ROOT_FOREIGN, "another application"},
    {"{\"format\": 1}", ROOT_FOREIGN, "another application"},
};

START_TEST(a_root_is_used_only_in_a_known_format)
{
    AUTO_BUFFER struct byte_buffer data = buffer_from_string(root_cases[_i].data);
    AUTO_ROOT_RECORD struct root_record record = root_record_parse(&data);
    ck_assert_int_eq(record.state, root_cases[_i].state);
    AUTO_FREE char *message = nullptr;
    bool has_failed = root_record_validate(&record, "/coordfs", &message) != 0;
    ck_assert_int_eq(has_failed, root_cases[_i].message != nullptr);
    if (root_cases[_i].message)
        ck_assert(message && strstr(message, root_cases[_i].message));
    else
        ck_assert_ptr_null(message);
}
END_TEST

START_TEST(only_the_keys_of_a_barrier_are_renamed)
{
    AUTO_BUFFER struct byte_buffer output = {};
    AUTO_BUFFER struct byte_buffer data = buffer_from_string(
        "barrier a1\nexpect 5\nlong_names 1\nforgotten 2\nreason forgotten 2\nexpected\n");
    uint64_t id;
    ck_assert(convert_barrier_record(&data, &id, &output));
    ck_assert_uint_eq(id, 0xa1);
    ck_assert_str_eq(output.bytes, "barrier a1\nexpect_version 5\nneeds_size_check 1\n"
                                   "pruned_through_round 2\nreason forgotten 2\nexpected\n");
}
END_TEST

/* `expected` is nullptr if the znode must not be written. Its `modified_zxid` is 100. */
static const struct {
    const char *data, *expected;
} gate_cases[] = {
    {"opened 99\n", "last_open_zxid 99\n"},
    {"opened 100\n", "last_open_zxid 0\n"},
    {"opened 7", "last_open_zxid 7\n"},
    {"opened 7\nlabel a\n", "last_open_zxid 7\nlabel a\n"},
    {"last_open_zxid 7\n", nullptr},
    {"opened today\n", nullptr},
    {"127.0.0.1", nullptr},
    {"", nullptr},
};

START_TEST(a_gate_keeps_only_a_zxid_of_this_ensemble)
{
    AUTO_BUFFER struct byte_buffer data = buffer_from_string(gate_cases[_i].data), output = {};
    bool is_converted = convert_gate_record(&data, 100, &output);
    ck_assert_pstr_eq(is_converted ? output.bytes : nullptr, gate_cases[_i].expected);
}
END_TEST

Suite *unit_suite(void)
{
    TCase *tests = tcase_create("formats");
    tcase_add_loop_test(tests, a_root_is_used_only_in_a_known_format, 0, COUNT_OF(root_cases));
    tcase_add_test(tests, only_the_keys_of_a_barrier_are_renamed);
    tcase_add_loop_test(tests, a_gate_keeps_only_a_zxid_of_this_ensemble, 0, COUNT_OF(gate_cases));
    Suite *suite = suite_create("formats");
    suite_add_tcase(suite, tests);
    return suite;
}
