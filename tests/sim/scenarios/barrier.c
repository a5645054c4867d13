/* Regression tests that drive the barrier recipe through one chosen sequence of calls and faults,
 * on the model ensemble. They need no server and no FUSE, and run in virtual time.
 *
 * To add one: create processes, make calls with REQUIRE_CALL() or BEGIN_CALL(), inject faults with
 * the functions of host.h, model/client.h and model/ensemble.h, and assert on the results. TRACE=1
 * prints the simulator's trace. */
#include <errno.h>
#include <stdlib.h>

#include "recipes/barrier/barrier.h"
#include "tests/sim/output.h"
#include "tests/sim/process.h"
#include "tests/unit/suite.h"

/* A process on each of two hosts. They share a barrier of size 2. */
static struct process *first, *second;

static void set_up(void)
{
    simulation.is_tracing = getenv("TRACE") != nullptr;
    simulation_begin(1);
    ensemble_begin(4000 * MS, 200 * MS, MS, MS);
    processes_begin();
    hosts_begin(2);
    run_until_healthy_for(get_settling_time());

    struct workload *workload = workload_new(sizeof *workload, &barrier_recipe, "barrier");
    first = process_new(sizeof *first, workload, &hosts.all[0], "first", nullptr);
    second = process_new(sizeof *second, workload, &hosts.all[1], "second", nullptr);
    process_create_object(first);
    ck_assert_int_eq(process_wait_for_call(first), 0);
    REQUIRE_CALL(first, barrier_write_size, .input = "2");
}

static void tear_down(void)
{
    FOR_EACH_HOST (host)
        if (host->runtime)
            host_crash(host, NO_DEADLINE);
    processes_end();
    ensemble_end();
    simulation_end();
}

START_TEST(a_host_crash_fails_the_running_round_once_its_session_expires)
{
    REQUIRE_CALL(first, barrier_join, .name = "a");
    REQUIRE_CALL(second, barrier_join, .name = "b");
    ck_assert_str_eq(REQUIRE_CALL(first, barrier_wait_ready, .flags = CALL_NO_TIMEOUT), "a\nb\n");
    REQUIRE_CALL(first, barrier_finish, .name = "a");
    BEGIN_CALL(first, barrier_wait_done, .flags = CALL_NO_TIMEOUT);

    host_crash(second->host, NO_DEADLINE);
    simulation_run_for(ensemble.timeout_us / 2);
    ck_assert_ptr_nonnull(first->call);

    run_until_healthy_for(get_settling_time());
    ck_assert_int_eq(process_wait_for_call(first), EOWNERDEAD);
}
END_TEST

START_TEST(a_join_whose_reply_is_lost_adds_one_member)
{
    /* The commit is the first event that changes the tree, and its reply is a later event. */
    size_t log_length = tree.log_length;
    BEGIN_CALL(first, barrier_join, .name = "a");
    while (tree.log_length == log_length)
        simulation_step(NO_DEADLINE);
    ck_assert_ptr_nonnull(first->call);
    client_disconnect(&first->host->client);
    ck_assert_int_eq(process_wait_for_call(first), 0);

    ck_assert_uint_eq(count_lines(REQUIRE_CALL(second, barrier_read_status), "member "), 1);
    REQUIRE_CALL(second, barrier_join, .name = "b");
    ck_assert_str_eq(REQUIRE_CALL(first, barrier_wait_ready, .flags = CALL_NO_TIMEOUT), "a\nb\n");
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("barrier scenarios");
    TCase *tests = tcase_create("faults");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_host_crash_fails_the_running_round_once_its_session_expires);
    tcase_add_test(tests, a_join_whose_reply_is_lost_adds_one_member);
    suite_add_tcase(suite, tests);
    return suite;
}
