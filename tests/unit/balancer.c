/* The balancer, compared with an exhaustive search. */
#include <stdlib.h>
#include <sys/param.h>

#include "recipes/job/balancer.h"
#include "recipes/job/format/assignment.h"
#include "tests/unit/suite.h"

constexpr unsigned SEED_COUNT = 20000;
constexpr uint32_t MAX_INSTANCES = 7;
constexpr uint32_t MAX_LOAD = 12;

struct test_case {
    struct instance_load loads[MAX_INSTANCES];
    size_t count;
    uint32_t owned_count, unassigned_count;
    unsigned seed;
};

static uint32_t get_random_below(struct test_case *test, uint32_t limit)
{
    return (uint32_t)rand_r(&test->seed) % limit;
}

static struct test_case generate_case(unsigned seed)
{
    struct test_case test = {.seed = seed};
    test.count = 1 + get_random_below(&test, MAX_INSTANCES);
    test.unassigned_count = get_random_below(&test, 2) ? get_random_below(&test, MAX_LOAD) : 0;
    for (size_t i = 0; i < test.count; i++) {
        test.loads[i] = (struct instance_load){.load = get_random_below(&test, MAX_LOAD),
                                               .previous_target = NO_TARGET_COUNT};
        test.owned_count += test.loads[i].load;
    }
    return test;
}

/* Every balanced result gives one more item to some subset of the instances. */
static uint32_t count_minimum_moves(const struct test_case *test)
{
    uint32_t total = test->owned_count + test->unassigned_count, count = (uint32_t)test->count,
             minimum_moves = UINT32_MAX;
    for (uint32_t subset = 0; subset < 1U << count; subset++) {
        uint32_t sum = 0, moves = 0;
        for (uint32_t i = 0; i < count; i++) {
            uint32_t target = total / count + (subset >> i & 1);
            sum += target;
            moves += test->loads[i].load - MIN(test->loads[i].load, target);
        }
        if (sum == total)
            minimum_moves = MIN(minimum_moves, moves);
    }
    return minimum_moves;
}

START_TEST(targets_are_even_and_move_the_fewest)
{
    for (unsigned seed = 0; seed < SEED_COUNT; seed++) {
        struct test_case test = generate_case(seed);
        balance_evenly(test.loads, test.count, test.owned_count + test.unassigned_count);
        uint32_t sum = 0, moves = 0, min_target = UINT32_MAX, max_target = 0;
        for (const struct instance_load *instance = test.loads; instance < test.loads + test.count;
             instance++) {
            sum += instance->target;
            moves += instance->load - MIN(instance->load, instance->target);
            min_target = MIN(min_target, instance->target);
            max_target = MAX(max_target, instance->target);
        }
        if (sum != test.owned_count + test.unassigned_count || max_target - min_target > 1 ||
            moves != count_minimum_moves(&test))
            ck_abort_msg("seed %u", seed);
    }
}
END_TEST

/* One item moves at a time, in any order, and the leader plans again after every move. */
static uint32_t count_moves_until_settled(struct test_case *test)
{
    for (uint32_t moves = 0, total = test->owned_count + test->unassigned_count;;) {
        balance_evenly(test->loads, test->count, total);
        bool is_settled = true;
        for (struct instance_load *instance = test->loads; instance < test->loads + test->count;
             instance++) {
            if (instance->previous_target < instance->load &&
                instance->target != instance->previous_target)
                return UINT32_MAX;
            instance->previous_target =
                instance->target < instance->load ? instance->target : NO_TARGET_COUNT;
            is_settled &= instance->target == instance->load;
        }
        if (is_settled)
            return moves;
        struct instance_load *instance =
            &test->loads[get_random_below(test, (uint32_t)test->count)];
        if (instance->load > instance->target) {
            instance->load--;
            test->unassigned_count++;
            moves++;
        } else if (instance->load < instance->target && test->unassigned_count) {
            instance->load++;
            test->unassigned_count--;
        }
    }
}

START_TEST(planning_again_during_the_moves_changes_no_target)
{
    for (unsigned seed = 0; seed < SEED_COUNT; seed++) {
        struct test_case test = generate_case(seed);
        uint32_t minimum_moves = count_minimum_moves(&test);
        if (count_moves_until_settled(&test) != minimum_moves)
            ck_abort_msg("seed %u", seed);
    }
}
END_TEST

START_TEST(a_ninth_instance_takes_113_of_1024)
{
    struct instance_load loads[9];
    for (size_t i = 0; i < COUNT_OF(loads); i++)
        loads[i] = (struct instance_load){.load = i ? 128 : 0, .previous_target = NO_TARGET_COUNT};
    balance_evenly(loads, COUNT_OF(loads), 1024);
    ck_assert_uint_eq(loads[0].target, 113);
}
END_TEST

START_TEST(extra_items_go_one_by_one_to_the_least_loaded)
{
    for (unsigned seed = 0; seed < SEED_COUNT; seed++) {
        struct test_case test = generate_case(seed), expected = test;
        balance_extra(test.loads, test.count, test.unassigned_count);
        for (; expected.unassigned_count; expected.unassigned_count--) {
            struct instance_load *least_loaded = expected.loads;
            for (size_t i = 1; i < expected.count; i++)
                least_loaded =
                    expected.loads[i].load < least_loaded->load ? &expected.loads[i] : least_loaded;
            least_loaded->load++;
        }
        for (size_t i = 0; i < test.count; i++)
            if (test.loads[i].target != expected.loads[i].load)
                ck_abort_msg("seed %u", seed);
    }
}
END_TEST

START_TEST(no_stealer_would_get_more_elsewhere)
{
    for (unsigned seed = 0; seed < SEED_COUNT; seed++) {
        struct test_case test = generate_case(seed);
        balance_stealers(test.loads, test.count, test.unassigned_count);
        uint32_t sum = 0;
        bool is_fair = true;
        for (const struct instance_load *left = test.loads; left < test.loads + test.count;
             left++) {
            sum += left->target;
            is_fair &= left->target <= left->load;
            for (const struct instance_load *right = test.loads; right < test.loads + test.count;
                 right++)
                is_fair &= !left->target || right->target == right->load ||
                           left->load * (right->target + 2) >= right->load * (left->target + 1);
        }
        if (!is_fair || sum != MIN(test.unassigned_count, test.owned_count))
            ck_abort_msg("seed %u", seed);
    }
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("balancer");
    TCase *tests = tcase_create("balancer");
    tcase_add_test(tests, targets_are_even_and_move_the_fewest);
    tcase_add_test(tests, planning_again_during_the_moves_changes_no_target);
    tcase_add_test(tests, a_ninth_instance_takes_113_of_1024);
    tcase_add_test(tests, extra_items_go_one_by_one_to_the_least_loaded);
    tcase_add_test(tests, no_stealer_would_get_more_elsewhere);
    suite_add_tcase(suite, tests);
    return suite;
}
