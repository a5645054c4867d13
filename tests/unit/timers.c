/* The order in which the store's timers expire. */
#include <stdlib.h>

#include "recipes/store/store.h"
#include "tests/unit/suite.h"

constexpr size_t TIMER_COUNT = 16;

struct test_timer {
    struct timer timer;
    /* Rises with each timer_set(); 0 while the timer is stopped. */
    unsigned sequence;
};

static void ignore_expiry(struct timer *)
{
}

static void assert_timers_are_sorted(const struct store *store, size_t expected_count)
{
    size_t count = 0;
    for (const struct timer *timer = store->timers; timer; timer = timer->next, count++) {
        const struct timer *next = timer->next;
        if (next && timer->deadline_ms == next->deadline_ms)
            ck_assert_uint_lt(CONTAINER_OF(timer, struct test_timer, timer)->sequence,
                              CONTAINER_OF(next, struct test_timer, timer)->sequence);
        else if (next)
            ck_assert_int_lt(timer->deadline_ms, next->deadline_ms);
    }
    ck_assert_uint_eq(count, expected_count);
}

START_TEST(timers_expire_by_deadline_and_then_in_the_order_set)
{
    static const int64_t deadlines_ms[] = {-1, 0, 0, 0, 1, 2, NO_DEADLINE, NO_DEADLINE};
    struct store store = {};
    struct test_timer timers[TIMER_COUNT] = {};
    size_t running_count = 0;
    unsigned seed = 1;
    for (unsigned sequence = 1; sequence <= 2000; sequence++) {
        struct test_timer *timer = &timers[(size_t)rand_r(&seed) % TIMER_COUNT];
        int64_t deadline_ms = deadlines_ms[(size_t)rand_r(&seed) % COUNT_OF(deadlines_ms)];
        running_count -= timer->sequence != 0;
        timer->sequence = deadline_ms == NO_DEADLINE ? 0 : sequence;
        running_count += timer->sequence != 0;
        timer->timer.on_expire = ignore_expiry;
        timer_set(&store, &timer->timer, deadline_ms);
        assert_timers_are_sorted(&store, running_count);
    }
}
END_TEST

Suite *unit_suite(void)
{
    TCase *tests = tcase_create("timers");
    tcase_add_test(tests, timers_expire_by_deadline_and_then_in_the_order_set);
    Suite *suite = suite_create("timers");
    suite_add_tcase(suite, tests);
    return suite;
}
