/* The rules for starting a job's run. */
#include "recipes/job/ops/start_plan.h"

#include "recipes/job/format/mark_page.h"
#include "tests/unit/suite.h"

#define BATCH .mode = JOB_MODE_BATCH, .has_list = true, .item_count = 1
#define EMPTY_BATCH .mode = JOB_MODE_BATCH, .has_list = true

static const struct job_summary unstarted = {.run = 5, .pending_count = 2};
static const struct job_summary running = {
    .run = 5, .pending_count = 2, .instance_count = 1, .mode = JOB_MODE_BATCH};
static const struct job_summary interrupted = {.run = 5, .pending_count = 1, .finished_count = 1};
static const struct job_summary interrupted_other = {
    .run = 5, .pending_count = 1, .finished_count = 1, .has_other_commands = true};
static const struct job_summary failed = {.run = 5, .finished_count = 1, .failed_count = 1};
static const struct job_summary finished = {.run = 5, .finished_count = 2};
static const struct job_summary last_run = {.run = RUN_MAX, .finished_count = 2};

static const struct {
    const struct job_summary *job;
    struct start_request request;
    struct start_plan expected;
} cases[] = {
    {&unstarted, {BATCH}, {START_JOINED, 5, LIST_REPLACE}},
    {&running, {BATCH}, {START_JOINED, 5, LIST_APPEND}},
    {&interrupted, {BATCH}, {START_JOINED, 5, LIST_APPEND}},
    {&interrupted_other, {BATCH}, {START_OTHER_COMMAND, 5, LIST_KEEP}},
    {&failed, {BATCH}, {START_RUN_FAILED, 5, LIST_KEEP}},
    {&finished, {BATCH}, {START_RUN_FINISHED, 5, LIST_KEEP}},

    {&unstarted, {BATCH, .starts_next_run = true}, {START_JOINED, 5, LIST_REPLACE}},
    {&running, {BATCH, .starts_next_run = true}, {START_HAS_INSTANCES, 5, LIST_KEEP}},
    {&interrupted_other, {BATCH, .starts_next_run = true}, {START_JOINED, 6, LIST_REPLACE}},
    {&failed, {BATCH, .starts_next_run = true}, {START_JOINED, 6, LIST_REPLACE}},
    {&finished, {BATCH, .starts_next_run = true}, {START_JOINED, 6, LIST_REPLACE}},
    {&last_run, {BATCH, .starts_next_run = true}, {START_RUN_OUT_OF_RANGE, RUN_MAX, LIST_KEEP}},

    {&unstarted, {BATCH, .run = 5}, {START_JOINED, 5, LIST_REPLACE}},
    {&unstarted, {BATCH, .run = 4}, {START_RUN_OUT_OF_RANGE, 5, LIST_KEEP}},
    {&running, {BATCH, .run = 9}, {START_JOINED, 9, LIST_REPLACE}},
    {&interrupted_other, {BATCH, .run = 5}, {START_JOINED, 5, LIST_APPEND}},
    {&failed, {BATCH, .run = 5}, {START_JOINED, 5, LIST_APPEND}},
    {&interrupted_other, {BATCH, .retries_failed = true}, {START_JOINED, 5, LIST_APPEND}},
    {&finished, {BATCH, .retries_failed = true}, {START_JOINED, 5, LIST_APPEND}},

    {&finished, {BATCH, .run = 6, .keeps_items = true}, {START_JOINED, 6, LIST_KEEP}},
    {&finished, {EMPTY_BATCH, .run = 6}, {START_EMPTY_LIST, 5, LIST_KEEP}},
    {&running, {EMPTY_BATCH}, {START_JOINED, 5, LIST_APPEND}},
    {&failed, {EMPTY_BATCH}, {START_RUN_FAILED, 5, LIST_KEEP}},

    {&running, {.mode = JOB_MODE_SERVICE}, {START_OTHER_MODE, 5, LIST_KEEP}},
    {&interrupted, {.mode = JOB_MODE_SERVICE}, {START_HAS_MARKS, 5, LIST_KEEP}},
    {&finished, {.mode = JOB_MODE_SCHEDULE, .run = 4}, {START_JOINED, 5, LIST_KEEP}},
    {&finished, {.mode = JOB_MODE_SCHEDULE, .run = 8}, {START_JOINED, 8, LIST_KEEP}},
};

START_TEST(a_start_is_planned_from_the_state_of_the_run)
{
    struct start_plan plan = plan_start(&cases[_i].request, cases[_i].job);
    ck_assert_str_eq(start_outcome_format(plan.outcome),
                     start_outcome_format(cases[_i].expected.outcome));
    ck_assert_uint_eq(plan.run, cases[_i].expected.run);
    ck_assert_int_eq(plan.list_action, cases[_i].expected.list_action);
}
END_TEST

Suite *unit_suite(void)
{
    TCase *tests = tcase_create("start_plan");
    tcase_add_loop_test(tests, a_start_is_planned_from_the_state_of_the_run, 0, COUNT_OF(cases));
    Suite *suite = suite_create("start_plan");
    suite_add_tcase(suite, tests);
    return suite;
}
