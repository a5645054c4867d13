/* The parts of run and work that need no mount. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "fs/cli/common/duration.h"
#include "fs/cli/common/fields.h"
#include "fs/cli/run/progress.h"
#include "fs/cli/work/backoff.h"
#include "fs/cli/work/event.h"
#include "fs/cli/work/progress.h"
#include "tests/unit/suite.h"

static struct byte_buffer buffer_from_string(const char *string)
{
    struct byte_buffer text = {};
    buffer_append_string(&text, string);
    return text;
}

static const struct {
    const char *input;
    int64_t milliseconds;
    const char *formatted;
} durations[] = {
    {"0", 0, "0ms"},
    {"500ms", 500, "500ms"},
    {"1.5s", 1500, "1.5s"},
    {".25", 250, "250ms"},
    {"42", 42000, "42s"},
    {"2m", 120000, "2m00s"},
    {"1.5h", 5400000, "1h30m"},
    {"4.125d", 356400000, "4d03h"},
};

START_TEST(a_duration_is_parsed_and_formatted)
{
    int64_t milliseconds;
    ck_assert(parse_duration(durations[_i].input, &milliseconds));
    ck_assert_int_eq(milliseconds, durations[_i].milliseconds);
    struct formatted_duration formatted = format_duration(milliseconds);
    ck_assert_str_eq(formatted.text, durations[_i].formatted);
}
END_TEST

static const char *const invalid_durations[] = {
    "",    ".",    "s",     "-1",    "+1",     "1 s",
    "1e3", "1sec", "0.5ms", "1m30s", "36526d", "99999999999999999999",
};

START_TEST(an_invalid_duration_is_rejected)
{
    int64_t milliseconds;
    ck_assert(!parse_duration(invalid_durations[_i], &milliseconds));
}
END_TEST

START_TEST(a_field_is_found_by_its_whole_key)
{
    AUTO_BUFFER struct byte_buffer lines =
        buffer_from_string("session_timeout_ms 5\nreason session 9\nsession 7");
    ck_assert_uint_eq(get_field_number(&lines, "session"), 7);
    ck_assert_uint_eq(get_field_number(&lines, "reason"), 0);
    ck_assert(field_equals(&lines, "reason", "session 9"));
    ck_assert_ptr_null(get_field_string(&lines, "timeout_ms"));
}
END_TEST

static const struct {
    const char *status, *expected;
} waits[] = {
    {"phase gathering\nsize 3\nmember a\tjoined\th\nmember z\tfinished\th\nmissing b\nmissing c\n",
     "1 of 3 has joined (a); missing: b, c; still in the last round: z"},
    {"phase running\nround 4\nsize 2\nmember a\tfinished\th\nmember b\trunning\th\n",
     "1 of 2 in round 4 has not finished (b)"},
    {"phase broken\nround 4\nsize 2\nmember a\tunfinished\th\n",
     "round 4 broke, and not all have left it (a)"},
    {"phase idle\nsize 12\nmissing a\nmissing b\nmissing c\nmissing d\nmissing e\nmissing f\n"
     "missing g\nmissing h\nmissing i\nmissing j\nmissing k\nmissing l\n",
     "0 of 12 have joined; missing: a, b, c, d, e, f, g, h, i, j and 2 more"},
};

START_TEST(a_wait_is_described)
{
    AUTO_BUFFER struct byte_buffer status = buffer_from_string(waits[_i].status);
    AUTO_FREE char *actual = format_wait_progress(&status);
    ck_assert_str_eq(actual, waits[_i].expected);
}
END_TEST

START_TEST(only_complete_lines_are_parsed_and_invalid_events_are_unknown)
{
    char lines[] = "grant\t7\t%2Fa b\t/a b\tnew field\nlease\t1234\n"
                   "novel\t1\tx\tx\n\nlost\t7\ngrant\tseven\tx\tx\n"
                   "revoke\t7\tx";
    char *cursor = lines;
    struct event event;
    ck_assert(event_parse_next(&cursor, &event));
    ck_assert(event.kind == EVENT_GRANT && event.number == 7);
    ck_assert_str_eq(event.file, "%2Fa b");
    ck_assert_str_eq(event.detail, "/a b");
    ck_assert(event_parse_next(&cursor, &event));
    ck_assert(event.kind == EVENT_LEASE && event.number == 1234);
    for (int index = 0; index < 4; index++)
        ck_assert(event_parse_next(&cursor, &event) && event.kind == EVENT_UNKNOWN);
    ck_assert(!event_parse_next(&cursor, &event));
    ck_assert_str_eq(cursor, "revoke\t7\tx");
}
END_TEST

START_TEST(backoff_grows_to_a_limit)
{
    ck_assert_int_eq(get_restart_delay_ms(0), 1000);
    ck_assert_int_eq(get_restart_delay_ms(5000), 0);
    ck_assert_int_eq(get_failure_backoff_ms(1), 250);
    ck_assert_int_eq(get_failure_backoff_ms(4), 2000);
    ck_assert_int_eq(get_failure_backoff_ms(UINT_MAX), 30000);
    ck_assert_int_eq(get_error_backoff_ms(UINT_MAX), 1000);
}
END_TEST

static void assert_progress(struct progress *progress, int64_t now_ms, int run, int finished_count,
                            const char *expected)
{
    AUTO_BUFFER struct byte_buffer progress_text = {};
    buffer_printf(&progress_text, "run %d\nitems 10000\nrunning 8\nfinished %d\nfailed 0\n", run,
                  finished_count);
    AUTO_FREE char *line = format_progress_line(progress, &progress_text, now_ms);
    if (expected)
        ck_assert_str_eq(line, expected);
}

START_TEST(the_rate_excludes_earlier_work_and_earlier_runs)
{
    struct progress progress = {};
    assert_progress(&progress, 1000, 1, 4000, "4000/10000 done, 8 running, 0 failed");
    assert_progress(&progress, 3000, 1, 4100,
                    "4100/10000 done, 8 running, 0 failed, 50/s, 1m59s left");
    assert_progress(&progress, 4000, 2, 9000, "9000/10000 done, 8 running, 0 failed");
    assert_progress(&progress, 34000, 2, 9001,
                    "9001/10000 done, 8 running, 0 failed, 2.0/min, 8h19m left");
}
END_TEST

START_TEST(the_rate_follows_a_change_of_throughput)
{
    struct progress progress = {};
    for (int second = 0; second < 500; second++)
        assert_progress(&progress, second * 1000, 1, second < 300 ? second : second * 10, nullptr);
    assert_progress(&progress, 500000, 1, 5000,
                    "5000/10000 done, 8 running, 0 failed, 10/s, 8m21s left");
}
END_TEST

Suite *unit_suite(void)
{
    TCase *tests = tcase_create("commands");
    tcase_add_loop_test(tests, a_duration_is_parsed_and_formatted, 0, COUNT_OF(durations));
    tcase_add_loop_test(tests, an_invalid_duration_is_rejected, 0, COUNT_OF(invalid_durations));
    tcase_add_test(tests, a_field_is_found_by_its_whole_key);
    tcase_add_loop_test(tests, a_wait_is_described, 0, COUNT_OF(waits));
    tcase_add_test(tests, only_complete_lines_are_parsed_and_invalid_events_are_unknown);
    tcase_add_test(tests, backoff_grows_to_a_limit);
    tcase_add_test(tests, the_rate_excludes_earlier_work_and_earlier_runs);
    tcase_add_test(tests, the_rate_follows_a_change_of_throughput);
    Suite *suite = suite_create("commands");
    suite_add_tcase(suite, tests);
    return suite;
}
