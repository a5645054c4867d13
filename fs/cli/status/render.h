/* Renders a status for a terminal: a headline that says what is awaited, then a table in which the
 * entries that cause the wait come first. */
#pragma once

#include "fs/cli/status/json.h"
#include "fs/cli/status/table.h"

/* `name` must be escaped already. `now_ms` is in milliseconds since the epoch. */
void render_status(struct output *output, const json_t *status_json, const char *name,
                   int64_t now_ms);
