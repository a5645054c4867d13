#include "fs/cli/status/json.h"

#include <string.h>

#include "fs/cli/common/fields.h"
#include "recipes/base/fields.h"
#include "recipes/base/names.h"

enum {
    MAX_COLUMNS = 5,
};

enum value_type {
    STRING,
    NUMBER,
    FLAG,
    /* The item whose file name is in the previous column. It consumes no column. */
    ITEM,
};

struct value_spec {
    const char *name;
    enum value_type type;
};

/* A key that can have many lines, shown as the JSON array `name`. Without columns, each element is
 * a string. */
struct list_spec {
    const char *key, *name;
    struct value_spec columns[MAX_COLUMNS + 1];
};

static const struct status_spec {
    const char *name;
    const struct value_spec *values;
    const struct list_spec *lists;
} kinds[] = {
    {"mount",
     (const struct value_spec[]){
         {"version", STRING},        {"pid", NUMBER},
         {"source", STRING},         {"host", STRING},
         {"hostname", STRING},       {"state", STRING},
         {"since", NUMBER},          {"problem", STRING},
         {"server", STRING},         {"root", STRING},
         {"session", STRING},        {"session_timeout_ms", NUMBER},
         {"connections", NUMBER},    {"sessions", NUMBER},
         {"requests", NUMBER},       {"transactions", NUMBER},
         {"heartbeats", NUMBER},     {"bytes_sent", NUMBER},
         {"bytes_received", NUMBER}, {"fuse_requests", NUMBER},
         {"waiting", NUMBER},        {},
     },
     (const struct list_spec[]){{}}},
    {"barrier",
     (const struct value_spec[]){
         {"phase", STRING},
         {"round", NUMBER},
         {"size", NUMBER},
         {"since", NUMBER},
         {"reason", STRING},
         {},
     },
     (const struct list_spec[]){
         {"member", "members", {{"name", STRING}, {"state", STRING}, {"host", STRING}}},
         {.key = "missing", .name = "missing"},
         {.key = "stale", .name = "stale"},
         {},
     }},
    {"gate", (const struct value_spec[]){{"state", STRING}, {}},
     (const struct list_spec[]){
         {"hold",
          "holds",
          {{"name", STRING}, {"state", STRING}, {"host", STRING}, {"since", NUMBER}}},
         {},
     }},
    {"job",
     (const struct value_spec[]){
         {"run", NUMBER},
         {"pending", NUMBER},
         {"running", NUMBER},
         {"finished", NUMBER},
         {"failed", NUMBER},
         {"settled", FLAG},
         {},
     },
     (const struct list_spec[]){
         {"instance",
          "instances",
          {{"name", STRING}, {"state", STRING}, {"host", STRING}, {"shards", NUMBER}}},
         {"item",
          "items",
          {{"file", STRING},
           {"name", ITEM},
           {"owner", STRING},
           {"token", NUMBER},
           {"state", STRING}}},
         {},
     }},
};

json_t *json_create_escaped_string(const char *string)
{
    AUTO_BUFFER struct byte_buffer printable = {};
    buffer_append_escaped(&printable, string, strlen(string));
    return json_string(buffer_get_string(&printable));
}

static json_t *convert_value(const char *text, enum value_type type)
{
    if (!text)
        return json_null();
    if (type == FLAG)
        return json_boolean(strcmp(text, "yes") == 0);
    if (type == NUMBER) {
        uint64_t number;
        bool fits = parse_decimal(text, &number) && number <= INT64_MAX;
        return fits ? json_integer((json_int_t)number) : json_null();
    }
    AUTO_FREE char *item = type == ITEM ? item_from_file_name(text) : nullptr;
    return json_create_escaped_string(item ? item : text);
}

static json_t *convert_line(char *fields, const struct list_spec *list)
{
    if (!list->columns->name)
        return convert_value(fields, STRING);
    json_t *row = json_object();
    const char *field = nullptr;
    for (const struct value_spec *column = list->columns; column->name; column++) {
        if (column->type != ITEM)
            field = strsep(&fields, "\t");
        json_object_set_new(row, column->name, convert_value(field, column->type));
    }
    /* An instance may be called "-", but then its shards have tokens. */
    if (json_is_null(json_object_get(row, "token")) && json_field_equals(row, "owner", "-"))
        json_object_set_new(row, "owner", json_null());
    return row;
}

static json_t *convert_status(const struct byte_buffer *status, const struct status_spec *kind)
{
    json_t *status_json = json_pack("{ss}", "kind", kind->name);
    for (const struct value_spec *value = kind->values; value->name; value++) {
        AUTO_FREE char *text = get_field_string(status, value->name);
        json_object_set_new(status_json, value->name, convert_value(text, value->type));
    }
    for (const struct list_spec *list = kind->lists; list->key; list++) {
        json_t *rows = json_array();
        json_object_set_new(status_json, list->name, rows);
        AUTO_FREE char *lines = xstrdup(buffer_get_string(status));
        for (char *cursor = lines, *key, *fields; (key = read_next_field(&cursor, &fields));)
            if (strcmp(key, list->key) == 0)
                json_array_append_new(rows, convert_line(fields, list));
    }
    return status_json;
}

json_t *status_json_parse(const struct byte_buffer *status)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (field_equals(status, "kind", kinds[i].name))
            return convert_status(status, &kinds[i]);
    return nullptr;
}

void status_json_add_errors(json_t *status_json, const struct byte_buffer *errors)
{
    json_t *messages = json_array();
    json_object_set_new(status_json, "errors", messages);
    AUTO_FREE char *lines = xstrdup(buffer_get_string(errors));
    for (char *cursor = lines, *line; (line = read_next_line(&cursor));)
        json_array_append_new(messages, json_create_escaped_string(line));
}

const char *json_get_string(const json_t *status_json, const char *key)
{
    const char *string = json_string_value(json_object_get(status_json, key));
    return string ? string : "-";
}

int64_t json_get_number(const json_t *status_json, const char *key)
{
    return json_integer_value(json_object_get(status_json, key));
}

bool json_field_equals(const json_t *status_json, const char *key, const char *value)
{
    return strcmp(json_get_string(status_json, key), value) == 0;
}
