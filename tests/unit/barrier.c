/* A barrier's record, and its member list. */
#include <errno.h>
#include <string.h>

#include "recipes/barrier/member_list.h"
#include "tests/unit/suite.h"

static const char running_record[] =
    "barrier 00000000000000a1\nstate running\nsize 2\nround 7\nlost 3\n"
    "aborted 5\nmember 0000000000000001 w2\n"
    "member 0000000000000002 w10 and more\n";

static bool parse_record(struct record *record, const char *string)
{
    AUTO_BUFFER struct byte_buffer data = {};
    buffer_append_string(&data, string);
    return !barrier_record_parse(record, &data).code;
}

START_TEST(a_record_is_written_as_it_was_read)
{
    struct record record;
    ck_assert(parse_record(&record, running_record));
    ck_assert_str_eq(record.roster[1].name, "w10 and more");
    ck_assert_int_eq(record_get_round_error(&record, 3), EOWNERDEAD);
    ck_assert_int_eq(record_get_round_error(&record, 4), 0);
    ck_assert_int_eq(record_get_round_error(&record, 5), ECANCELED);
    AUTO_BUFFER struct byte_buffer data = {};
    record_format(&record, &data);
    ck_assert_str_eq(data.bytes, running_record);
    record_free(&record);
}
END_TEST

static const char *const corrupt_records[] = {
    "",
    "state open\n",
    "barrier a1\nstate waiting\n",
    "barrier a1\nstate open\nsize 10001\n",
    "barrier a1\nstate open\nsize red\n",
    "barrier a1\nstate broken\nround 1\n",
    "barrier a1\nstate running\nround 1\nsize 2\nmember 1 alone\n",
    "barrier a1\nstate open\nreason \x1b[2J\n",
};

START_TEST(a_corrupt_record_is_rejected)
{
    struct record record;
    ck_assert(!parse_record(&record, corrupt_records[_i]));
}
END_TEST

START_TEST(the_default_transitions_are_a_close_and_a_start_with_the_same_roster)
{
    struct record record;
    ck_assert(parse_record(&record, running_record));
    ck_assert(record_advance(&record) && record.state == ROUND_OPEN && record.round == 7);
    ck_assert(record_advance(&record) && record.state == ROUND_RUNNING && record.round == 8);
    record_fail_round(&record, ECANCELED, "reason");
    ck_assert(!record_advance(&record));
    record.state = ROUND_OPEN;
    record.size = 3;
    ck_assert(!record_advance(&record));
    record_free(&record);
}
END_TEST

START_TEST(a_pruned_failed_round_never_reads_as_a_success)
{
    struct record record = {};
    for (record.round = 1; record.round <= MAX_FAILED_ROUNDS + 2; record.round++)
        record_fail_round(&record, EOWNERDEAD, "reason");
    ck_assert_int_eq(record_get_round_error(&record, 2), ESTALE);
    ck_assert_int_eq(record_get_round_error(&record, 3), EOWNERDEAD);
}
END_TEST

START_TEST(failing_a_round_can_keep_the_length_of_the_record)
{
    struct record record;
    ck_assert(parse_record(&record, running_record));
    record.padding_bytes = RECORD_PADDING_BYTES - (size_t)_i;
    size_t length = record_get_length(&record);
    AUTO_BUFFER struct byte_buffer reason = {}, data = {};
    while (reason.length < length)
        buffer_append_string(&reason, "€");
    record_fail_round(&record, ECANCELED, reason.bytes);
    record_format_to_length(&record, length, &data);
    ck_assert_uint_eq(data.length, length);
    record_free(&record);

    ck_assert_int_eq(barrier_record_parse(&record, &data).code, 0);
    ck_assert_int_eq(record_get_round_error(&record, 7), ECANCELED);
    ck_assert_uint_gt(strlen(record.reason), 100);
    ck_assert_uint_eq(strlen(record.reason) % strlen("€"), 0);
    record_free(&record);
}
END_TEST

START_TEST(unknown_keys_survive_every_transition)
{
    static const char unknown_lines[] = "colour dark red\nflag\n";
    AUTO_FREE char *stored = xasprintf("%s%s", unknown_lines, running_record);
    struct record record;
    ck_assert(parse_record(&record, stored));
    AUTO_BUFFER struct byte_buffer restarted = {}, broken = {};
    ck_assert(record_advance(&record) && record_advance(&record));
    record_format(&record, &restarted);
    ck_assert_ptr_nonnull(strstr(restarted.bytes, unknown_lines));
    record_fail_round(&record, ECANCELED, "reason");
    record_format_to_length(&record, restarted.length, &broken);
    ck_assert_ptr_nonnull(strstr(broken.bytes, unknown_lines));
    record_free(&record);
}
END_TEST

START_TEST(a_required_feature_is_unsupported_and_not_corrupt)
{
    struct record record;
    AUTO_BUFFER struct byte_buffer data = {};
    buffer_append_string(&data, "barrier a1\nstate resizing\nrequires elastic\n");
    ck_assert_int_eq(barrier_record_parse(&record, &data).code, EPROTONOSUPPORT);
}
END_TEST

#define LISTING(...)                                                                               \
    &(struct op){.children = (char *[]){__VA_ARGS__},                                              \
                 .stat.child_count = COUNT_OF(((char *[]){__VA_ARGS__}))}

START_TEST(the_earliest_tickets_are_admitted_and_a_name_without_one_has_finished)
{
    struct record record;
    ck_assert(parse_record(&record, running_record));
    struct member_list member_list = {};
    ck_assert(member_list_parse(&member_list, &record,
                                LISTING("3.late.0000000010", "4.a.b.0000000002", "3.c.0000000009"),
                                LISTING("late", "w2", "a.b", "c")));
    ck_assert_int_eq(member_list_find(&member_list, "a.b")->admission, ADMISSION_ADMITTED);
    ck_assert_int_eq(member_list_find(&member_list, "c")->admission, ADMISSION_ADMITTED);
    ck_assert_int_eq(member_list_find(&member_list, "late")->admission, ADMISSION_EXCESS);
    ck_assert_int_eq(member_list_find(&member_list, "w2")->admission, ADMISSION_FINISHED);
    ck_assert_uint_eq(member_list_find(&member_list, "w2")->session, 1);

    ck_assert(!member_list_parse(&member_list, &record, LISTING("3.c.1", "4.c.2"), nullptr));
    ck_assert(!member_list_parse(&member_list, &record, LISTING("foreign"), nullptr));
    member_list_free(&member_list);
    record_free(&record);
}
END_TEST

Suite *unit_suite(void)
{
    TCase *tests = tcase_create("barrier");
    tcase_add_test(tests, a_record_is_written_as_it_was_read);
    tcase_add_loop_test(tests, a_corrupt_record_is_rejected, 0, COUNT_OF(corrupt_records));
    tcase_add_test(tests, the_default_transitions_are_a_close_and_a_start_with_the_same_roster);
    tcase_add_test(tests, a_pruned_failed_round_never_reads_as_a_success);
    tcase_add_loop_test(tests, failing_a_round_can_keep_the_length_of_the_record, 0, 3);
    tcase_add_test(tests, the_earliest_tickets_are_admitted_and_a_name_without_one_has_finished);
    tcase_add_test(tests, unknown_keys_survive_every_transition);
    tcase_add_test(tests, a_required_feature_is_unsupported_and_not_corrupt);
    Suite *suite = suite_create("barrier");
    suite_add_tcase(suite, tests);
    return suite;
}
