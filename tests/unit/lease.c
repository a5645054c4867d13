/* The lease, in virtual time, against a follower and a leader that pass touches on as ZooKeeper's
 * do: only in the answer to the leader's ping, which comes twice a tick. An observer behind an
 * observer master does the same towards that follower. */
#include <stdlib.h>
#include <sys/param.h>

#include "recipes/runtime/lease.h"
#include "tests/unit/suite.h"

enum {
    SEEDS = 2000,
    TIMEOUT_MS = 10000,
    STOCK_TICK_MS = 2000,
    MAX_MESSAGES = 256,
};

enum message_kind {
    HEARTBEAT,
    PING,
    TOUCH,
};

/* Delivers in order. */
struct link {
    struct {
        enum message_kind kind;
        int64_t due_at;
    } messages[MAX_MESSAGES];
    size_t first, end;
    int64_t cut_at, restored_at, max_delay_ms;
};

struct simulation {
    struct store store;
    struct lease *lease;
    struct lease_listener listener;
    unsigned seed;
    int64_t now, tick, next_ping, expiry;
    bool is_touched, is_observer_touched;
    int64_t next_observer_ping;
    struct batch *heartbeat;
    struct link to_follower, to_leader, from_leader, from_follower;
    /* Used with `store.has_observers`. The follower's links then end at the observer. */
    struct link to_observer, from_observer;
    unsigned soft_expiry_count, log_write_count;
};

static int64_t get_random_below(struct simulation *simulation, int64_t limit)
{
    return rand_r(&simulation->seed) % limit;
}

static void send_message(struct simulation *simulation, struct link *link, enum message_kind kind)
{
    link->messages[link->end % MAX_MESSAGES].kind = kind;
    link->messages[link->end++ % MAX_MESSAGES].due_at =
        simulation->now + get_random_below(simulation, link->max_delay_ms + 1);
}

static bool receive_message(const struct simulation *simulation, struct link *link,
                            enum message_kind *kind)
{
    bool is_cut = simulation->now >= link->cut_at && simulation->now < link->restored_at;
    if (link->first == link->end || is_cut ||
        link->messages[link->first % MAX_MESSAGES].due_at > simulation->now)
        return false;
    *kind = link->messages[link->first++ % MAX_MESSAGES].kind;
    return true;
}

static void send_heartbeat(struct store *store, struct batch *batch)
{
    struct simulation *simulation = CONTAINER_OF(store, struct simulation, store);
    simulation->heartbeat = batch;
    simulation->log_write_count += op_is_write(batch->ops);
    send_message(simulation,
                 simulation->store.has_observers ? &simulation->to_observer
                                                 : &simulation->to_follower,
                 HEARTBEAT);
}

static int64_t get_time_ms(struct store *store)
{
    return CONTAINER_OF(store, struct simulation, store)->now;
}

static void on_lease_changed(struct lease_listener *listener)
{
    struct simulation *simulation = CONTAINER_OF(listener, struct simulation, listener);
    simulation->soft_expiry_count += !lease_is_valid(simulation->lease);
}

static void run_observer(struct simulation *simulation)
{
    enum message_kind kind;
    while (receive_message(simulation, &simulation->to_observer, &kind)) {
        simulation->is_observer_touched = true;
        send_message(simulation, &simulation->to_follower, HEARTBEAT);
    }
    if (simulation->now >= simulation->next_observer_ping) {
        send_message(simulation, &simulation->from_follower, PING);
        simulation->next_observer_ping += simulation->tick / 2;
    }
    while (receive_message(simulation, &simulation->from_follower, &kind)) {
        if (kind == HEARTBEAT)
            send_message(simulation, &simulation->from_observer, HEARTBEAT);
        else if (simulation->is_observer_touched)
            send_message(simulation, &simulation->to_follower, TOUCH);
        simulation->is_observer_touched &= kind == HEARTBEAT;
    }
}

static void run_servers(struct simulation *simulation)
{
    bool has_observer = simulation->store.has_observers;
    if (has_observer)
        run_observer(simulation);
    enum message_kind kind;
    while (receive_message(simulation, &simulation->to_follower, &kind)) {
        simulation->is_touched |= kind == TOUCH || !has_observer;
        if (kind == HEARTBEAT)
            send_message(simulation, &simulation->to_leader, HEARTBEAT);
    }
    /* A session that has expired is neither touched nor served. */
    while (receive_message(simulation, &simulation->to_leader, &kind) &&
           simulation->now < simulation->expiry) {
        if (kind == TOUCH)
            simulation->expiry = simulation->now + TIMEOUT_MS;
        else
            send_message(simulation, &simulation->from_leader, HEARTBEAT);
    }
    if (simulation->now >= simulation->next_ping) {
        send_message(simulation, &simulation->from_leader, PING);
        simulation->next_ping += simulation->tick / 2;
    }
    while (receive_message(simulation, &simulation->from_leader, &kind)) {
        if (kind == HEARTBEAT)
            send_message(simulation, &simulation->from_follower, HEARTBEAT);
        else if (simulation->is_touched)
            send_message(simulation, &simulation->to_leader, TOUCH);
        simulation->is_touched &= kind == HEARTBEAT;
    }
    struct link *to_client = has_observer ? &simulation->from_observer : &simulation->from_follower;
    while (simulation->heartbeat && receive_message(simulation, to_client, &kind)) {
        struct batch *heartbeat = simulation->heartbeat;
        simulation->heartbeat = nullptr;
        heartbeat->ops->result = STORE_OK;
        batch_complete(heartbeat);
    }
}

static void run_for(struct simulation *simulation, int64_t duration)
{
    for (int64_t end = simulation->now + duration; simulation->now < end; simulation->now += 5) {
        store_run_due(&simulation->store);
        run_servers(simulation);
        if (lease_get_deadline(simulation->lease) >= simulation->expiry)
            ck_abort_msg("the lease outlasts the session");
    }
}

static void init_simulation(struct simulation *simulation, unsigned seed, int64_t tick,
                            int64_t max_delay_ms)
{
    static const struct store_driver driver = {.send = send_heartbeat, .get_time_ms = get_time_ms};
    *simulation = (struct simulation){
        .store = {.driver = &driver, .is_connected = true, .session = 1},
        .listener.on_change = on_lease_changed,
        .seed = seed,
        .tick = tick,
        .expiry = TIMEOUT_MS,
    };
    struct link *links[] = {&simulation->to_follower, &simulation->to_leader,
                            &simulation->from_leader, &simulation->from_follower,
                            &simulation->to_observer, &simulation->from_observer};
    for (size_t i = 0; i < COUNT_OF(links); i++)
        *links[i] = (struct link){.cut_at = NO_DEADLINE,
                                  .restored_at = NO_DEADLINE,
                                  .max_delay_ms = get_random_below(simulation, max_delay_ms)};
    simulation->next_ping = get_random_below(simulation, tick / 2);
    simulation->next_observer_ping = get_random_below(simulation, tick / 2);
    store_report_timeout(&simulation->store, simulation->store.session, TIMEOUT_MS);
    simulation->lease = lease_new(&simulation->store);
    lease_connected(simulation->lease);
}

static void free_simulation(struct simulation *simulation)
{
    if (simulation->heartbeat)
        batch_free(simulation->heartbeat);
    lease_free(simulation->lease);
}

START_TEST(it_ends_before_the_session_whatever_the_tick_the_delays_and_the_cut)
{
    static const int64_t ticks[] = {100, STOCK_TICK_MS, TIMEOUT_MS / 2};
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        struct simulation simulation;
        init_simulation(&simulation, seed, ticks[seed % COUNT_OF(ticks)], seed % 2 ? 10 : 1500);
        lease_subscribe(simulation.lease, &simulation.listener);
        struct link *links[] = {&simulation.to_follower, &simulation.to_leader,
                                &simulation.from_leader};
        int64_t cut_at = get_random_below(&simulation, 2 * TIMEOUT_MS);
        /* So that a heartbeat can get through while the ping before it is still on its way. */
        simulation.from_leader.cut_at = cut_at - get_random_below(&simulation, TIMEOUT_MS / 10);
        simulation.from_leader.restored_at = cut_at;
        struct link *cut = links[get_random_below(&simulation, COUNT_OF(links))];
        cut->cut_at = cut_at;
        cut->restored_at = NO_DEADLINE;
        run_for(&simulation, 3 * TIMEOUT_MS);
        ck_assert(!lease_is_valid(simulation.lease));
        free_simulation(&simulation);
    }
}
END_TEST

START_TEST(it_begins_at_once_and_outlasts_an_outage_of_a_third_of_the_timeout)
{
    for (unsigned seed = 0; seed < SEEDS / 20; seed++) {
        struct simulation simulation;
        init_simulation(&simulation, seed, STOCK_TICK_MS, 5);
        run_for(&simulation, get_random_below(&simulation, 3 * TIMEOUT_MS));
        ck_assert_uint_eq(simulation.log_write_count, 0);
        lease_subscribe(simulation.lease, &simulation.listener);
        run_for(&simulation, 100);
        ck_assert(lease_is_valid(simulation.lease));
        run_for(&simulation, get_random_below(&simulation, 2 * TIMEOUT_MS));

        simulation.to_follower.cut_at = simulation.from_follower.cut_at = simulation.now;
        /* And for the longest pause between attempts to connect. */
        run_for(&simulation, TIMEOUT_MS / 3 + TIMEOUT_MS / 20);
        ck_assert(lease_is_valid(simulation.lease));
        ck_assert_uint_eq(simulation.soft_expiry_count, 0);
        free_simulation(&simulation);
    }
}
END_TEST

START_TEST(it_ends_before_the_session_behind_an_observer_master)
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        struct simulation simulation;
        init_simulation(&simulation, seed, TIMEOUT_MS / 2, seed % 2 ? 10 : 300);
        simulation.store.has_observers = true;
        lease_subscribe(simulation.lease, &simulation.listener);
        /* After a gap in the heartbeats, no earlier touch is on its way to hide a late one. */
        simulation.to_observer.cut_at = get_random_below(&simulation, TIMEOUT_MS);
        simulation.to_observer.restored_at =
            simulation.to_observer.cut_at + get_random_below(&simulation, TIMEOUT_MS);
        simulation.to_leader.cut_at =
            simulation.to_observer.restored_at + get_random_below(&simulation, TIMEOUT_MS);
        run_for(&simulation, 4 * (int64_t)TIMEOUT_MS);
        ck_assert(!lease_is_valid(simulation.lease));
        free_simulation(&simulation);
    }
}
END_TEST

START_TEST(it_does_not_lapse_behind_a_healthy_observer_master)
{
    for (unsigned seed = 0; seed < SEEDS / 20; seed++) {
        struct simulation simulation;
        init_simulation(&simulation, seed, STOCK_TICK_MS, 10);
        simulation.store.has_observers = true;
        lease_subscribe(simulation.lease, &simulation.listener);
        run_for(&simulation, TIMEOUT_MS + get_random_below(&simulation, TIMEOUT_MS));
        simulation.to_observer.cut_at = simulation.now;
        run_for(&simulation, TIMEOUT_MS / 6);
        ck_assert(lease_is_valid(simulation.lease));
        ck_assert_uint_eq(simulation.soft_expiry_count, 0);
        free_simulation(&simulation);
    }
}
END_TEST

START_TEST(a_shorter_timeout_lowers_the_deadline_and_a_longer_one_does_not_raise_it)
{
    struct simulation simulation;
    init_simulation(&simulation, 1, STOCK_TICK_MS / 10, 1);
    lease_subscribe(simulation.lease, &simulation.listener);
    run_for(&simulation, 100);
    lease_disconnected(simulation.lease);
    simulation.store.connect_started_ms = simulation.now;
    store_report_timeout(&simulation.store, simulation.store.session, TIMEOUT_MS / 5);
    ck_assert(lease_is_valid(simulation.lease));
    ck_assert_int_lt(lease_get_deadline(simulation.lease), simulation.now + TIMEOUT_MS / 5);

    store_report_timeout(&simulation.store, simulation.store.session, TIMEOUT_MS);
    lease_connected(simulation.lease);
    for (int i = 0; i < 200; i++) {
        run_for(&simulation, 100);
        ck_assert_int_lt(lease_get_deadline(simulation.lease), simulation.now + TIMEOUT_MS / 5);
    }
    ck_assert_uint_eq(simulation.soft_expiry_count, 0);
    free_simulation(&simulation);
}
END_TEST

START_TEST(listeners_are_notified_of_a_soft_expiry_and_of_a_new_session)
{
    struct simulation simulation;
    init_simulation(&simulation, 1, STOCK_TICK_MS, 1);
    lease_subscribe(simulation.lease, &simulation.listener);
    run_for(&simulation, 100);
    lease_disconnected(simulation.lease);
    run_for(&simulation,
            lease_get_deadline(simulation.lease) - TIMEOUT_MS / 10 - simulation.now + 10);
    ck_assert_uint_eq(simulation.soft_expiry_count, 1);

    simulation.store.connect_started_ms = simulation.now;
    simulation.expiry = simulation.now + TIMEOUT_MS;
    lease_connected(simulation.lease);
    run_for(&simulation, 100);
    ck_assert(lease_is_valid(simulation.lease));
    lease_disconnected(simulation.lease);
    simulation.store.session++;
    lease_connected(simulation.lease);
    ck_assert(!lease_is_valid(simulation.lease));
    ck_assert_uint_eq(simulation.soft_expiry_count, 2);
    free_simulation(&simulation);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("lease");
    TCase *tests = tcase_create("lease");
    tcase_add_test(tests, it_ends_before_the_session_whatever_the_tick_the_delays_and_the_cut);
    tcase_add_test(tests, it_begins_at_once_and_outlasts_an_outage_of_a_third_of_the_timeout);
    tcase_add_test(tests, it_ends_before_the_session_behind_an_observer_master);
    tcase_add_test(tests, it_does_not_lapse_behind_a_healthy_observer_master);
    tcase_add_test(tests, a_shorter_timeout_lowers_the_deadline_and_a_longer_one_does_not_raise_it);
    tcase_add_test(tests, listeners_are_notified_of_a_soft_expiry_and_of_a_new_session);
    suite_add_tcase(suite, tests);
    return suite;
}
