#include "recipes/runtime/object.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

constexpr unsigned MAX_CONSECUTIVE_WRITE_FAILURES = 32;
constexpr int64_t MIN_RETRY_DELAY_MS = 250;
constexpr int64_t MAX_RETRY_DELAY_MS = 4000;

struct object *object_ref(struct object *object)
{
    object->reference_count++;
    return object;
}

void object_unref(struct object *object)
{
    assert(object->reference_count > 0);
    if (--object->reference_count == 0)
        object_schedule(object);
}

bool object_is_active(const struct object *object)
{
    return object->recipe->is_active && object->recipe->is_active(object);
}

int64_t object_get_time_ms(const struct object *object)
{
    return store_get_time_ms(object->runtime->store);
}

void object_schedule_at(struct object *object, int64_t deadline_ms)
{
    timer_set_if_earlier(object->runtime->store, &object->scheduler_timer, deadline_ms);
}

void object_schedule(struct object *object)
{
    object_schedule_at(object, 0);
}

static bool has_mutation(const struct batch *batch)
{
    for (const struct op *op = batch->ops; op; op = op->next)
        if (op_is_write(op) && op->kind != OP_CHECK)
            return true;
    return false;
}

/* A foreign znode can make a write fail for ever, and each attempt costs the ensemble a log write.
 * So too many failures at one path become STORE_RETRIES_EXHAUSTED. A version conflict is progress
 * by another mount, and a refusal has its own backoff, so neither counts. */
static void count_write_failure(struct object *object, const struct batch *batch)
{
    struct op *failed_op = batch->failed_op;
    if (!has_mutation(batch))
        return;
    if (failed_op &&
        (failed_op->result == STORE_BAD_VERSION || store_result_to_error(failed_op->result).code))
        return;
    if (!failed_op || !object->failing_path || strcmp(failed_op->path, object->failing_path) != 0) {
        free(object->failing_path);
        object->failing_path = failed_op ? xstrdup(failed_op->path) : nullptr;
        object->write_failure_count = 0;
    } else if (++object->write_failure_count % MAX_CONSECUTIVE_WRITE_FAILURES == 0) {
        failed_op->result = STORE_RETRIES_EXHAUSTED;
    }
}

bool object_is_backing_off(const struct object *object)
{
    return object->retry_timer.prev != nullptr;
}

static void on_retry_timer(struct timer *timer)
{
    struct object *object = CONTAINER_OF(timer, struct object, retry_timer);
    if (object->recipe->on_retry)
        object->recipe->on_retry(object);
    object_schedule(object);
}

static bool has_refused_op(const struct batch *batch)
{
    for (const struct op *op = batch->ops; op; op = op->next)
        if (op->result != STORE_RETRIES_EXHAUSTED && store_result_to_error(op->result).code)
            return true;
    return false;
}

/* No watch fires when an ACL or a quota changes, so only a timer resumes the refused work. */
static void update_backoff(struct object *object, const struct batch *batch)
{
    if (object_is_backing_off(object))
        return;
    if (has_refused_op(batch)) {
        object->retry_delay_ms =
            MIN(MAX(2 * object->retry_delay_ms, MIN_RETRY_DELAY_MS), MAX_RETRY_DELAY_MS);
        object->retry_timer.on_expire = on_retry_timer;
        timer_set(object->runtime->store, &object->retry_timer,
                  object_get_time_ms(object) + object->retry_delay_ms);
    } else if (has_mutation(batch)) {
        object->retry_delay_ms = 0;
    }
}

static void on_batch_complete(struct batch *batch)
{
    struct object *object = batch->context;
    assert(object->has_batch_in_flight);
    object->has_batch_in_flight = false;
    object_schedule(object);
    if (batch->is_connection_lost)
        return;
    count_write_failure(object, batch);
    update_backoff(object, batch);
    object->on_batch_reply(object, batch);
}

void object_send_batch(struct object *object, struct batch *batch,
                       void (*on_reply)(struct object *object, struct batch *batch))
{
    assert(!object->has_batch_in_flight);
    object->has_batch_in_flight = object->has_cache = true;
    object->on_batch_reply = on_reply;
    batch_send(object->runtime->store, batch, on_batch_complete, object);
}

uint64_t object_generate_id(const struct object *object)
{
    return store_get_random(object->runtime->store) | 1;
}

char *object_get_data_path(const struct object *object, uint64_t id)
{
    assert(id);
    return xasprintf("%s/%016" PRIx64, object->path, id);
}

void object_add_data_znodes(const struct object *object, struct batch *batch, uint64_t id,
                            const char *const *names)
{
    AUTO_FREE char *data_path = object_get_data_path(object, id);
    batch_create(batch, 0, nullptr, "%s", data_path);
    for (; *names; names++)
        batch_create(batch, 0, nullptr, "%s/%s", data_path, *names);
}
