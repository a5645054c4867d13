#include "fs/cli/status/render.h"

#include <inttypes.h>
#include <string.h>

#include "fs/cli/common/duration.h"

enum {
    MAX_DISPLAYED_ITEMS = 40,
    MAX_DISPLAYED_ERRORS = 5,
};

/* nullptr past the last. */
static const json_t *get_row(const json_t *status_json, const char *key, size_t index)
{
    return json_array_get(json_object_get(status_json, key), index);
}

static size_t count_rows(const json_t *status_json, const char *key)
{
    return json_array_size(json_object_get(status_json, key));
}

static size_t count_in_state(const json_t *status_json, const char *key, const char *state)
{
    size_t count = 0;
    const json_t *row;
    for (size_t index = 0; (row = get_row(status_json, key, index)); index++)
        count += json_field_equals(row, "state", state);
    return count;
}

static struct formatted_duration format_age(const json_t *status_json, int64_t now_ms)
{
    int64_t since = json_get_number(status_json, "since");
    return since ? format_duration(now_ms - since) : (struct formatted_duration){"-"};
}

static void add_state_and_age(struct output *output, const json_t *status_json, const char *key,
                              int64_t now_ms)
{
    output_add_state(output, json_get_string(status_json, key));
    if (json_get_number(status_json, "since"))
        buffer_printf(&output->text, " for %s", format_age(status_json, now_ms).text);
}

/* Adds a table of one row. `keys` has an element for each of `headings`. */
static void add_value_table(struct output *output, const json_t *status_json, const char *headings,
                            const char *const *keys)
{
    struct table table = table_new(headings);
    for (size_t i = 0; i < table.columns; i++) {
        if (!json_is_integer(json_object_get(status_json, keys[i])))
            table_add(&table, "%s", json_get_string(status_json, keys[i]));
        else if (strcmp(keys[i], "session_timeout_ms") == 0)
            table_add(&table, "%s", format_duration(json_get_number(status_json, keys[i])).text);
        else
            table_add(&table, "%" PRId64, json_get_number(status_json, keys[i]));
    }
    table_end(&table, output);
}

static void render_mount(struct output *output, const json_t *status_json, int64_t now_ms)
{
    add_state_and_age(output, status_json, "state", now_ms);
    buffer_append_string(&output->text, "\n");
    if (json_is_string(json_object_get(status_json, "problem")))
        buffer_printf(&output->text, "problem: %s\n", json_get_string(status_json, "problem"));
    add_value_table(output, status_json, "SOURCE\tSERVER\tHOST\tSESSION\tTIMEOUT",
                    (const char *[]){"source", "server", "host", "session", "session_timeout_ms"});
    add_value_table(output, status_json, "ROOT\tHOSTNAME\tPID\tVERSION",
                    (const char *[]){"root", "hostname", "pid", "version"});
    add_value_table(
        output, status_json, "WAITING\tCONNECTIONS\tSESSIONS\tREQUESTS\tTRANSACTIONS",
        (const char *[]){"waiting", "connections", "sessions", "requests", "transactions"});
    add_value_table(
        output, status_json, "HEARTBEATS\tBYTES SENT\tBYTES RECEIVED\tFUSE REQUESTS",
        (const char *[]){"heartbeats", "bytes_sent", "bytes_received", "fuse_requests"});

    struct table table = table_new("LATEST ERRORS");
    const json_t *error;
    for (size_t index = 0; (error = get_row(status_json, "errors", index)); index++)
        if (index + MAX_DISPLAYED_ERRORS >= count_rows(status_json, "errors"))
            table_add(&table, "%s", json_string_value(error));
    table_end(&table, output);
}

static void add_names(struct table *table, const json_t *status_json, const char *state)
{
    const json_t *name;
    for (size_t index = 0; (name = get_row(status_json, state, index)); index++) {
        table_add(table, "%s", json_string_value(name));
        table_add(table, "%s", state);
        table_add(table, "-");
    }
}

static void add_identity_cells(struct table *table, const json_t *row)
{
    table_add(table, "%s", json_get_string(row, "name"));
    table_add(table, "%s", json_get_string(row, "state"));
    table_add(table, "%s", json_get_string(row, "host"));
}

static void describe_phase(struct byte_buffer *text, const json_t *status_json)
{
    int64_t size = json_get_number(status_json, "size");
    size_t finished = count_in_state(status_json, "members", "finished");
    if (!size)
        buffer_append_string(text, "it has no size yet");
    else if (json_field_equals(status_json, "phase", "idle"))
        buffer_printf(text, "a round needs %" PRId64, size);
    else if (json_field_equals(status_json, "phase", "gathering"))
        buffer_printf(text, "%zu of %" PRId64 " joined",
                      count_in_state(status_json, "members", "joined"), size);
    else if (json_field_equals(status_json, "phase", "running"))
        buffer_printf(text, "%zu of %" PRId64 " not finished",
                      count_in_state(status_json, "members", "running"), size);
    else
        buffer_printf(text, "%zu yet to leave", count_rows(status_json, "members"));
    if (finished && json_field_equals(status_json, "phase", "gathering"))
        buffer_printf(text, ", %zu yet to leave the last round", finished);
}

static void summarize_barrier(struct output *output, const json_t *status_json, int64_t now_ms)
{
    if (json_get_number(status_json, "round"))
        buffer_printf(&output->text, "round %" PRId64 ", ", json_get_number(status_json, "round"));
    add_state_and_age(output, status_json, "phase", now_ms);
    buffer_append_string(&output->text, "; ");
    describe_phase(&output->text, status_json);
}

static void render_barrier(struct output *output, const json_t *status_json, int64_t now_ms)
{
    summarize_barrier(output, status_json, now_ms);
    buffer_append_string(&output->text, "\n");
    if (json_is_string(json_object_get(status_json, "reason")))
        buffer_printf(&output->text, "%s: %s\n",
                      json_field_equals(status_json, "phase", "broken") ? "reason"
                                                                        : "the last round broke",
                      json_get_string(status_json, "reason"));

    struct table table = table_new("MEMBER\tSTATE\tHOST");
    add_names(&table, status_json, "missing");
    add_names(&table, status_json, "stale");
    const char *waiting_state =
        json_field_equals(status_json, "phase", "gathering") ? "joined" : "finished";
    const json_t *member;
    for (int is_waiting = 0; is_waiting <= 1; is_waiting++)
        for (size_t index = 0; (member = get_row(status_json, "members", index)); index++)
            if (json_field_equals(member, "state", waiting_state) == is_waiting)
                add_identity_cells(&table, member);
    table_end(&table, output);
}

static void summarize_gate(struct output *output, const json_t *status_json)
{
    output_add_state(output, json_get_string(status_json, "state"));
    if (json_field_equals(status_json, "state", "abandoned"))
        buffer_append_string(&output->text, "; remove the abandoned hold, or lock it again");
}

static void render_gate(struct output *output, const json_t *status_json, int64_t now_ms)
{
    summarize_gate(output, status_json);
    buffer_append_string(&output->text, "\n");
    struct table table = table_new("HOLD\tSTATE\tHOST\tFOR");
    const json_t *hold;
    for (size_t index = 0; (hold = get_row(status_json, "holds", index)); index++) {
        add_identity_cells(&table, hold);
        table_add(&table, "%s", format_age(hold, now_ms).text);
    }
    table_end(&table, output);
}

static void add_item(struct table *table, const json_t *item)
{
    table_add(table, "%s", json_get_string(item, "name"));
    table_add(table, "%s", json_get_string(item, "state"));
    table_add(table, "%s", json_get_string(item, "owner"));
    if (json_get_number(item, "token"))
        table_add(table, "%" PRId64, json_get_number(item, "token"));
    else
        table_add(table, "-");
}

static void render_items(struct output *output, const json_t *status_json)
{
    static const char *const display_order[] = {"draining",   "failed", "running",
                                                "unassigned", "idle",   "finished"};
    struct table table = table_new("ITEM\tSTATE\tOWNER\tTOKEN");
    size_t displayed_count = 0;
    const json_t *item;
    for (size_t i = 0; i < COUNT_OF(display_order); i++) {
        for (size_t index = 0; (item = get_row(status_json, "items", index)); index++) {
            if (displayed_count < MAX_DISPLAYED_ITEMS &&
                json_field_equals(item, "state", display_order[i])) {
                add_item(&table, item);
                displayed_count++;
            }
        }
    }
    table_end(&table, output);
    if (displayed_count < count_rows(status_json, "items"))
        buffer_printf(&output->text, "and %zu more, which --json lists\n",
                      count_rows(status_json, "items") - displayed_count);
}

/* `separator` goes between the state and the item counts. */
static void summarize_job(struct output *output, const json_t *status_json, const char *separator)
{
    bool is_settled = json_is_true(json_object_get(status_json, "settled"));
    size_t draining = count_in_state(status_json, "items", "draining");
    buffer_printf(&output->text, "run %" PRId64 ", ", json_get_number(status_json, "run"));
    if (!count_rows(status_json, "items"))
        buffer_append_string(&output->text, "no items");
    else if (!json_get_number(status_json, "pending"))
        output_add_state(output, json_get_number(status_json, "failed") ? "failed" : "done");
    else if (!count_rows(status_json, "instances"))
        buffer_append_string(&output->text, "no instances");
    else
        output_add_state(output, is_settled ? "settled" : "unsettled");
    if (draining)
        buffer_printf(&output->text, "; %zu draining", draining);
    buffer_append_string(&output->text, separator);
    if (json_get_number(status_json, "pending") == (int64_t)count_rows(status_json, "items"))
        buffer_printf(&output->text, "%" PRId64 " of %zu running",
                      json_get_number(status_json, "running"), count_rows(status_json, "items"));
    else
        buffer_printf(&output->text,
                      "%" PRId64 " of %zu finished, %" PRId64 " failed, %" PRId64
                      " pending (%" PRId64 " running)",
                      json_get_number(status_json, "finished"), count_rows(status_json, "items"),
                      json_get_number(status_json, "failed"),
                      json_get_number(status_json, "pending"),
                      json_get_number(status_json, "running"));
}

static void render_job(struct output *output, const json_t *status_json)
{
    summarize_job(output, status_json, "\n");
    buffer_append_string(&output->text, "\n");
    struct table table = table_new("INSTANCE\tSTATE\tHOST\tSHARDS");
    const json_t *instance;
    for (size_t index = 0; (instance = get_row(status_json, "instances", index)); index++) {
        add_identity_cells(&table, instance);
        table_add(&table, "%" PRId64, json_get_number(instance, "shards"));
    }
    table_end(&table, output);
    render_items(output, status_json);
}

static void render_collection(struct output *output, const json_t *status_json, int64_t now_ms)
{
    size_t object_count = count_rows(status_json, "objects");
    if (object_count)
        buffer_printf(&output->text, "%zu in total\n\n", object_count);
    else
        buffer_append_string(&output->text, "none\n");
    const json_t *object;
    for (size_t index = 0; (object = get_row(status_json, "objects", index)); index++) {
        buffer_printf(&output->text, "%s: ", json_get_string(object, "name"));
        if (json_field_equals(object, "kind", "barrier"))
            summarize_barrier(output, object, now_ms);
        else if (json_field_equals(object, "kind", "gate"))
            summarize_gate(output, object);
        else if (json_field_equals(object, "kind", "job"))
            summarize_job(output, object, "; ");
        else
            buffer_printf(&output->text, "cannot read its status: %s",
                          json_get_string(object, "error"));
        buffer_append_string(&output->text, "\n");
    }
}

void render_status(struct output *output, const json_t *status_json, const char *name,
                   int64_t now_ms)
{
    buffer_printf(&output->text, "%s %s: ", json_get_string(status_json, "kind"), name);
    if (json_field_equals(status_json, "kind", "mount"))
        render_mount(output, status_json, now_ms);
    else if (json_field_equals(status_json, "kind", "barrier"))
        render_barrier(output, status_json, now_ms);
    else if (json_field_equals(status_json, "kind", "gate"))
        render_gate(output, status_json, now_ms);
    else if (json_field_equals(status_json, "kind", "job"))
        render_job(output, status_json);
    else
        render_collection(output, status_json, now_ms);
}
