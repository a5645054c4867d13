/* What the commands read from a mount: status files and events. */
#include "fs/cli/common/fields.h"
#include "fs/cli/status/render.h"
#include "fs/cli/work/event.h"
#include "tests/fuzz/fuzz.h"

static void check_status(const struct byte_buffer *status)
{
    json_t *facts = status_json_parse(status);
    if (!facts)
        return;
    status_json_add_errors(facts, status);
    AUTO_FREE char *json = json_dumps(facts, 0);
    CHECK(json && is_printable(json, ""));
    struct output page = {};
    render_status(&page, facts, "name", INT64_C(1800000000000));
    CHECK(is_printable(buffer_get_string(&page.text), "\n"));
    buffer_free(&page.text);
    json_decref(facts);
}

static void check_events(const char *lines)
{
    AUTO_FREE char *copy = xstrdup(lines);
    struct event event;
    for (char *cursor = copy; event_parse_next(&cursor, &event);)
        CHECK(event.kind == EVENT_UNKNOWN || event.kind == EVENT_LEASE ||
              (event.file && event.detail));
}

void fuzz(const struct byte_buffer *input)
{
    check_status(input);
    check_events(input->bytes);
    AUTO_BUFFER struct byte_buffer names = {};
    size_t running = collect_field_names(input, "member", 1, "running", &names);
    CHECK(running <= collect_field_names(input, "member", 0, nullptr, &names));
}
