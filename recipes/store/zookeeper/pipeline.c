#include "recipes/store/zookeeper/pipeline.h"

#include <assert.h>
#include <sys/param.h>
#include <utlist.h>

#include "recipes/store/zookeeper/requests.h"

/* The connection fails if a request has no response for the session timeout divided by this. */
constexpr int RESPONSE_TIMEOUT_DIVISOR = 3;
constexpr int64_t INITIAL_RESEND_DELAY_MS = 5;
constexpr unsigned MAX_RESEND_EXPONENT = 8;
/* The resend delay is at most the session timeout divided by this. Heartbeats wait for it too. */
constexpr int64_t MAX_RESEND_DELAY_DIVISOR = 24;
/* Overload ends this long after the last throttled request. */
constexpr int64_t OVERLOAD_PERIOD_MS = 60'000;

static void restart_response_timer(struct connection *connection)
{
    timer_set(connection->store, &connection->response_timer,
              store_get_time_ms(connection->store) +
                  zoo_recv_timeout(connection->handle) / RESPONSE_TIMEOUT_DIVISOR);
}

static bool can_change_znodes(const struct op *first_op)
{
    const struct op *end = get_next_request(first_op);
    for (const struct op *op = first_op; op != end; op = op->next)
        if (op_is_write(op) && op->kind != OP_CHECK)
            return true;
    return false;
}

static bool can_send_next_request(const struct pipeline *pipeline)
{
    if (!pipeline->next_op || pipeline->throttled_op)
        return false;
    return !pipeline->window_size || !pipeline->in_flight_request_count ||
           (pipeline->in_flight_request_count < pipeline->window_size &&
            !can_change_znodes(pipeline->next_op));
}

static response_fn on_response;

static void send_requests(struct connection *connection)
{
    struct pipeline *pipeline = &connection->pipeline;
    if (pipeline->window_size &&
        store_get_time_ms(connection->store) - pipeline->last_throttled_ms > OVERLOAD_PERIOD_MS)
        pipeline->window_size = 0;
    while (!connection->failure_reason && can_send_next_request(pipeline)) {
        struct op *first_op = pipeline->next_op;
        pipeline->next_op = get_next_request(first_op);
        if (!pipeline->next_op && first_op->batch->next)
            pipeline->next_op = first_op->batch->next->ops;
        pipeline->in_flight_request_count++;
        request_send(connection, first_op, on_response);
    }
}

void pipeline_send_batch(struct connection *connection, struct batch *batch)
{
    assert(connection->handle && batch->ops && batch->on_complete);
    if (!connection->in_flight_batches)
        restart_response_timer(connection);
    DL_APPEND(connection->in_flight_batches, batch);
    if (!connection->pipeline.next_op)
        connection->pipeline.next_op = batch->ops;
    send_requests(connection);
}

static void on_resend_timer(struct timer *timer)
{
    struct connection *connection = CONTAINER_OF(timer, struct connection, pipeline.resend_timer);
    connection->pipeline.next_op = connection->pipeline.throttled_op;
    connection->pipeline.throttled_op = nullptr;
    send_requests(connection);
}

static void schedule_resend(struct connection *connection)
{
    struct pipeline *pipeline = &connection->pipeline;
    struct store *store = connection->store;
    if (!pipeline->resend_count)
        pipeline->first_throttled_ms = pipeline->last_throttled_ms;
    if (pipeline->last_throttled_ms - pipeline->first_throttled_ms > store->timeout_ms) {
        connection_fail(connection, "the server throttled every request for a session timeout");
        return;
    }
    int64_t delay_ms = INITIAL_RESEND_DELAY_MS << MIN(pipeline->resend_count, MAX_RESEND_EXPONENT);
    delay_ms = MIN(delay_ms, store->timeout_ms / MAX_RESEND_DELAY_DIVISOR);
    pipeline->resend_count++;
    /* Jitter, so that mounts that were throttled together do not resend together. */
    delay_ms -= (int64_t)(store_get_random(store) % (uint64_t)(delay_ms / 2 + 1));
    pipeline->resend_timer.on_expire = on_resend_timer;
    timer_set(store, &pipeline->resend_timer, store_get_time_ms(store) + delay_ms);
}

/* Afterwards, `throttled_op` is set if the response must be discarded. */
static void update_throttling(struct connection *connection, struct op *first_op, int code)
{
    struct pipeline *pipeline = &connection->pipeline;
    assert(pipeline->in_flight_request_count);
    pipeline->in_flight_request_count--;
    if (code == ZTHROTTLEDOP && !pipeline->throttled_op) {
        pipeline->throttled_op = first_op;
        pipeline->window_size = 1;
        pipeline->last_throttled_ms = store_get_time_ms(connection->store);
    }
    if (!pipeline->throttled_op) {
        pipeline->resend_count = 0;
        pipeline->window_size += pipeline->window_size != 0;
    } else if (code == ZOK && can_change_znodes(first_op)) {
        connection_fail(connection, "the server throttled a request and executed a later write");
    } else if (!pipeline->in_flight_request_count) {
        schedule_resend(connection);
    }
}

static void on_response(struct connection *connection, struct op *first_op,
                        const struct response *response)
{
    connection_check_response_code(connection, response->code);
    if (!connection->failure_reason)
        update_throttling(connection, first_op, response->code);
    if (connection->failure_reason)
        return;

    bool is_accepted = !connection->pipeline.throttled_op;
    if (is_accepted)
        response_apply(response);
    struct batch *batch = first_op->batch;
    bool is_batch_complete = is_accepted && !get_next_request(first_op);
    if (is_batch_complete)
        DL_DELETE(connection->in_flight_batches, batch);
    if (connection->in_flight_batches)
        restart_response_timer(connection);
    else
        timer_stop(connection->store, &connection->response_timer);
    if (is_batch_complete)
        batch_complete(batch);
    send_requests(connection);
}

void pipeline_reset(struct connection *connection)
{
    struct pipeline *pipeline = &connection->pipeline;
    timer_stop(connection->store, &pipeline->resend_timer);
    *pipeline = (struct pipeline){.window_size = pipeline->window_size,
                                  .last_throttled_ms = pipeline->last_throttled_ms};
}
