#include "recipes/job/ops/clock.h"

#include "recipes/job/format/znodes.h"
#include "recipes/job/state/state.h"

struct clock_read {
    const struct op *write;
};

/* The cache cannot change while the write is in flight, so the run was read before the time. */
static void on_write_committed(struct call *call)
{
    struct byte_buffer output = {};
    buffer_printf(&output, "time_ms %" PRId64 "\nrun %" PRIu64 "\n",
                  CALL_STATE(call, struct clock_read)->write->stat.modified_ms,
                  job_from_call(call)->cache.metadata.run);
    call_return_output(call, &output);
}

/* No mount watches REPORTS_ZNODE itself, so writing it wakes none. */
static void write_unwatched_znode(struct call *call)
{
    struct batch *batch = call_begin_write(call, on_write_committed);
    CALL_STATE(call, struct clock_read)->write = batch_set(
        batch, ANY_VERSION, nullptr, "%s/" REPORTS_ZNODE, job_from_call(call)->cache.data_path);
}

void job_read_clock(struct call *call)
{
    call_refresh_then(call, REFRESH_REQUIRE_EXISTS | REFRESH_BATCHABLE, write_unwatched_znode);
}
