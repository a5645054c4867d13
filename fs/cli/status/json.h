/* A status file as JSON. `coordfs status --json` prints this, and its tables are drawn from it. */
#pragma once

#include <jansson.h>

#include "recipes/base/buffer.h"

/* nullptr unless `status` is that of a mount, barrier, gate or job. The result has every key of
 * that kind, with null or an empty array where the file has no line for it. */
json_t *status_json_parse(const struct byte_buffer *status);
/* Adds the lines of a mount's `errors` file. */
void status_json_add_errors(json_t *status_json, const struct byte_buffer *errors);
/* Escapes control characters, and bytes that are not UTF-8, which JSON cannot carry. */
json_t *json_create_escaped_string(const char *string);

/* For a null or a missing `key`, these give "-" and 0. */
const char *json_get_string(const json_t *status_json, const char *key);
int64_t json_get_number(const json_t *status_json, const char *key);
bool json_field_equals(const json_t *status_json, const char *key, const char *value);
