/* What is written to a job's `.start` and `run`. */
#include "recipes/job/format/mark_page.h"
#include "recipes/job/format/start_request.h"
#include "recipes/job/ops/run_update.h"
#include "tests/fuzz/fuzz.h"

static bool copy_request(const struct byte_buffer *data, struct byte_buffer *copy)
{
    struct start_request request;
    AUTO_BUFFER struct byte_buffer lines = {};
    struct error error = start_request_parse(&request, data, &lines);
    CHECK(is_explained(error));
    if (error.code)
        return false;
    CHECK(!validate_name(request.name).code && request.run <= RUN_MAX);
    CHECK(!request.item_count == !lines.length && (request.has_list || !lines.length));
    start_request_format(&request, copy);
    buffer_append_string(copy, buffer_get_string(&lines));
    return true;
}

void fuzz(const struct byte_buffer *input)
{
    check_copy(copy_request, input);
    struct run_update update;
    struct error error = run_update_parse(&update, input);
    CHECK(is_explained(error));
    CHECK(error.code || (update.run <= RUN_MAX && (update.kind != RUN_RESET || update.run)));
}
