/* Tables with aligned columns, and state names in the color of their meaning. */
#pragma once

#include "recipes/base/buffer.h"

struct output {
    struct byte_buffer text;
    bool has_color;
};

/* Appends a state name such as "running" or "broken". */
void output_add_state(struct output *output, const char *state);

enum {
    TABLE_MAX_COLUMNS = 6,
};

/* Create it with table_new(). */
struct table {
    /* Row by row, the headings first. */
    char **cells;
    size_t count, columns;
};

/* `headings` are separated by tabs, TABLE_MAX_COLUMNS at most. The column named STATE is colored.
 */
struct table table_new(const char *headings);
/* Adds the next cell; a row ends when it is full. */
void table_add(struct table *table, const char *pattern, ...) PRINTF_LIKE(2, 3);
/* Appends a blank line and the table, unless it has no rows, and frees it. Widths follow LC_CTYPE.
 */
void table_end(struct table *table, struct output *output);
