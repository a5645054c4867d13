/* Checks the contract of recipes/store/store.h. Each test runs on the model and on a real server,
 * so that the simulator's results hold for ZooKeeper. */
#include <stdlib.h>
#include <string.h>

#include "tests/sim/contract/transcript.h"
#include "tests/unit/suite.h"

enum {
    LONG_TIMEOUT_MS = 30000,
    SHORT_TIMEOUT_MS = 2000,
    RANDOM_SEEDS = 8,
    RANDOM_BATCHES = 250,
};

static const struct backend *backend;
static struct test_client *main_client, *other_client;

static struct op *run_op(struct test_client *client, enum op_kind kind, unsigned flags,
                         const char *path)
{
    struct batch *batch = batch_new();
    struct op *op = batch_check(batch, ANY_VERSION, "%s", path);
    op->kind = kind;
    op->flags = flags;
    test_client_send_and_wait(client, batch);
    return op;
}

static void assert_events(struct test_client *client, const char *expected)
{
    AUTO_FREE char *events = test_client_drain_events(client);
    ck_assert_str_eq(events, expected);
}

static void discard_events(struct test_client *client)
{
    free(test_client_drain_events(client));
}

static enum store_result stat_after_sync(struct test_client *client, const char *path)
{
    discard_events(client);
    return run_op(client, OP_STAT, 0, path)->result;
}

START_TEST(a_failed_multi_changes_nothing_and_identifies_the_failed_op)
{
    struct batch *batch = batch_new();
    struct op *before = batch_create(batch, 0, nullptr, "a");
    struct op *failed_op = batch_set(batch, 7, nullptr, "a");
    struct op *previous_arrival_us = batch_create(batch, 0, nullptr, "b");
    struct op *separate = batch_create(batch, 0, nullptr, "c");
    batch_start_multi_at(separate);
    struct op *read = batch_stat(batch, 0, "a");
    ck_assert_ptr_eq(test_client_send_and_wait(main_client, batch)->failed_op, failed_op);
    ck_assert_int_eq(before->result, STORE_ROLLED_BACK);
    ck_assert_int_eq(failed_op->result, STORE_BAD_VERSION);
    ck_assert_int_eq(previous_arrival_us->result, STORE_ROLLED_BACK);
    ck_assert_int_eq(separate->result, STORE_OK);
    ck_assert_int_eq(read->result, STORE_NO_NODE);
}
END_TEST

START_TEST(a_set_reports_the_children_that_its_multi_created)
{
    run_op(main_client, OP_CREATE, 0, "a");
    run_op(main_client, OP_CREATE, 0, "a/gone");
    run_op(main_client, OP_DELETE, 0, "a/gone");
    struct batch *batch = batch_new();
    struct op *create = batch_create(batch, OP_SEQUENTIAL, nullptr, "a/n-");
    struct op *set = batch_set(batch, 0, nullptr, "a");
    test_client_send_and_wait(main_client, batch);
    ck_assert_str_eq(create->created, "n-0000000001");
    ck_assert_int_eq(set->stat.version, 1);
    ck_assert_int_eq(set->stat.child_count, 1);
    ck_assert_int_eq(set->stat.children_version, 3);
    ck_assert_int_eq(set->stat.children_zxid, set->stat.modified_zxid);
    ck_assert_int_gt(set->stat.modified_zxid, set->stat.created_zxid);
}
END_TEST

START_TEST(an_invalid_request_fails_and_the_connection_stays_open)
{
    static const char *const paths[] = {"a//b",  "a/",           "..",
                                        "a\x01", "\xee\x80\x80", "\xf0\x9f\x98\x80"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        ck_assert_msg(run_op(main_client, OP_CREATE, 0, paths[i])->result == STORE_PERMANENT_ERROR,
                      "path %zu", i);
    AUTO_BUFFER struct byte_buffer data = {};
    buffer_resize(&data, MULTI_MAX_BYTES);
    struct batch *batch = batch_new();
    struct op *too_large = batch_create(batch, 0, &data, "large");
    struct op *read = batch_stat(batch, 0, "large");
    ck_assert(!test_client_send_and_wait(main_client, batch)->is_connection_lost);
    ck_assert_int_eq(too_large->result, STORE_PERMANENT_ERROR);
    ck_assert_int_eq(read->result, STORE_NO_NODE);

    buffer_resize(&data, MULTI_MAX_BYTES - OP_OVERHEAD_BYTES - strlen("large"));
    batch = batch_new();
    batch_create(batch, 0, &data, "large");
    read = batch_get(batch, 0, "large");
    test_client_send_and_wait(main_client, batch);
    ck_assert_uint_eq(read->data.length, data.length);
}
END_TEST

START_TEST(a_watch_fires_once_and_before_the_reply_that_shows_the_change)
{
    run_op(main_client, OP_CREATE, 0, "a");
    run_op(main_client, OP_GET, OP_WATCH, "a");
    run_op(main_client, OP_LIST, OP_WATCH, "a");
    discard_events(main_client);
    for (size_t i = 0; i < 2; i++) {
        run_op(main_client, OP_SET, 0, "a");
        run_op(main_client, OP_CREATE, OP_SEQUENTIAL, "a/");
    }
    assert_events(main_client, "changed a\nreply\nchildren a\nreply\nreply\nreply\n");
}
END_TEST

START_TEST(a_watch_can_fire_before_its_own_batch_completes)
{
    struct batch *batch = batch_new();
    batch_stat(batch, OP_WATCH, "a");
    batch_create(batch, 0, nullptr, "a");
    test_client_send_and_wait(main_client, batch);
    assert_events(main_client, "changed a\nreply\n");
}
END_TEST

START_TEST(only_a_stat_watches_a_missing_znode)
{
    run_op(main_client, OP_GET, OP_WATCH, "got");
    run_op(main_client, OP_LIST, OP_WATCH, "listed");
    run_op(main_client, OP_STAT, OP_WATCH, "statted");
    discard_events(main_client);
    run_op(other_client, OP_CREATE, 0, "got");
    run_op(other_client, OP_CREATE, 0, "listed");
    run_op(other_client, OP_CREATE, 0, "listed/child");
    run_op(other_client, OP_CREATE, 0, "statted");
    assert_events(main_client, "changed statted\n");
}
END_TEST

START_TEST(a_deletion_consumes_both_watches_with_one_event)
{
    run_op(main_client, OP_CREATE, 0, "a");
    run_op(main_client, OP_GET, OP_WATCH, "a");
    run_op(main_client, OP_LIST, OP_WATCH, "a");
    discard_events(main_client);
    run_op(other_client, OP_DELETE, 0, "a");
    run_op(other_client, OP_CREATE, 0, "a");
    run_op(other_client, OP_CREATE, 0, "a/child");
    assert_events(main_client, "changed a\n");
}
END_TEST

START_TEST(ending_a_session_deletes_its_ephemerals_and_so_does_expiry)
{
    for (int on_complete = 0; on_complete < 2; on_complete++) {
        struct test_client *owner =
            test_client_open(backend, false, on_complete ? LONG_TIMEOUT_MS : SHORT_TIMEOUT_MS);
        ck_assert_int_eq(run_op(owner, OP_CREATE, OP_EPHEMERAL, "a")->result, STORE_OK);
        discard_events(main_client);
        ck_assert_uint_eq(run_op(main_client, OP_STAT, OP_WATCH, "a")->stat.ephemeral_owner,
                          owner->store->session);
        test_client_close(owner, on_complete);
        if (!on_complete)
            RUN_UNTIL(main_client, strstr(buffer_get_string(&main_client->event_log), "changed a"));
        ck_assert_int_eq(stat_after_sync(main_client, "a"), STORE_NO_NODE);
    }
}
END_TEST

START_TEST(a_lost_reply_is_reported_before_the_disconnect_and_its_write_persists)
{
    uint64_t session = main_client->store->session;
    run_op(main_client, OP_STAT, OP_WATCH, "watched");
    discard_events(main_client);
    backend->set_link(main_client->store, LINK_DROPS_REPLY);
    run_op(main_client, OP_CREATE, OP_EPHEMERAL, "a");
    RUN_UNTIL(main_client, strstr(buffer_get_string(&main_client->event_log), "up"));
    ck_assert_int_eq(run_op(main_client, OP_STAT, 0, "a")->result, STORE_OK);
    ck_assert_uint_eq(main_client->store->session, session);
    run_op(other_client, OP_CREATE, 0, "watched");
    assert_events(main_client, "lost\ndown\nup\nreply\n");
}
END_TEST

START_TEST(a_batch_sent_while_disconnected_is_lost_and_never_executed)
{
    backend->set_link(main_client->store, LINK_CUT);
    RUN_UNTIL(main_client, !main_client->store->is_connected);
    ck_assert_int_eq(run_op(main_client, OP_CREATE, 0, "a")->result, STORE_CONNECTION_LOSS);
    backend->set_link(main_client->store, LINK_UP);
    RUN_UNTIL(main_client, main_client->store->is_connected);
    assert_events(main_client, "down\nlost\nup\n");
    ck_assert_int_eq(stat_after_sync(main_client, "a"), STORE_NO_NODE);
}
END_TEST

START_TEST(a_client_whose_session_expired_reconnects_with_a_new_one)
{
    test_client_close(main_client, true);
    main_client = test_client_open(backend, true, SHORT_TIMEOUT_MS);
    uint64_t session = main_client->store->session;
    run_op(main_client, OP_CREATE, OP_EPHEMERAL, "a");
    discard_events(other_client);
    run_op(other_client, OP_STAT, OP_WATCH, "a");
    backend->set_link(main_client->store, LINK_CUT);
    RUN_UNTIL(other_client, strstr(buffer_get_string(&other_client->event_log), "changed a"));
    backend->set_link(main_client->store, LINK_UP);
    RUN_UNTIL(main_client, main_client->store->is_connected);
    ck_assert_uint_ne(main_client->store->session, session);
}
END_TEST

START_TEST(renewing_the_session_leaves_the_old_one_to_expire)
{
    uint64_t session = main_client->store->session;
    run_op(main_client, OP_CREATE, OP_EPHEMERAL, "a");
    discard_events(main_client);
    main_client->store->driver->renew_session(main_client->store);
    RUN_UNTIL(main_client, strstr(buffer_get_string(&main_client->event_log), "up"));
    assert_events(main_client, "down\nup\n");
    ck_assert_uint_ne(main_client->store->session, session);
    ck_assert_uint_eq(run_op(main_client, OP_STAT, 0, "a")->stat.ephemeral_owner, session);
}
END_TEST

START_TEST(random_batches_get_the_same_replies_from_model_and_server)
{
    AUTO_FREE char *model = record_transcript(&model_backend, (unsigned)_i, RANDOM_BATCHES);
    AUTO_FREE char *server = record_transcript(&server_backend, (unsigned)_i, RANDOM_BATCHES);
    char *model_cursor = model, *server_cursor = server;
    while (model_cursor && server_cursor) {
        const char *model_line = strsep(&model_cursor, "\n");
        const char *server_line = strsep(&server_cursor, "\n");
        ck_assert_str_eq(model_line, server_line);
    }
    ck_assert_ptr_eq(model_cursor, server_cursor);
}
END_TEST

static void open_clients(const struct backend *chosen)
{
    backend = chosen;
    backend->begin();
    main_client = test_client_open(backend, true, LONG_TIMEOUT_MS);
    other_client = test_client_open(backend, false, LONG_TIMEOUT_MS);
}

static void set_up_model(void)
{
    open_clients(&model_backend);
}

static void set_up_server(void)
{
    server_backend.set_link(nullptr, LINK_UP);
    open_clients(&server_backend);
}

static void close_clients(void)
{
    test_client_close(main_client, true);
    test_client_close(other_client, true);
    backend->end();
}

static void add_contract(Suite *suite, const char *name, SFun open)
{
    TCase *tests = tcase_create(name);
    tcase_add_checked_fixture(tests, open, close_clients);
    tcase_add_test(tests, a_failed_multi_changes_nothing_and_identifies_the_failed_op);
    tcase_add_test(tests, a_set_reports_the_children_that_its_multi_created);
    tcase_add_test(tests, an_invalid_request_fails_and_the_connection_stays_open);
    tcase_add_test(tests, a_watch_fires_once_and_before_the_reply_that_shows_the_change);
    tcase_add_test(tests, a_watch_can_fire_before_its_own_batch_completes);
    tcase_add_test(tests, only_a_stat_watches_a_missing_znode);
    tcase_add_test(tests, a_deletion_consumes_both_watches_with_one_event);
    tcase_add_test(tests, ending_a_session_deletes_its_ephemerals_and_so_does_expiry);
    tcase_add_test(tests, a_lost_reply_is_reported_before_the_disconnect_and_its_write_persists);
    tcase_add_test(tests, a_batch_sent_while_disconnected_is_lost_and_never_executed);
    tcase_add_test(tests, a_client_whose_session_expired_reconnects_with_a_new_one);
    tcase_add_test(tests, renewing_the_session_leaves_the_old_one_to_expire);
    suite_add_tcase(suite, tests);
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("store");
    add_contract(suite, model_backend.name, set_up_model);
    add_contract(suite, server_backend.name, set_up_server);
    TCase *both = tcase_create("both");
    tcase_add_loop_test(both, random_batches_get_the_same_replies_from_model_and_server, 0,
                        RANDOM_SEEDS);
    suite_add_tcase(suite, both);
    return suite;
}
