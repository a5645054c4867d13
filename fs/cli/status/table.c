#include "fs/cli/status/table.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <wchar.h>

#include "recipes/base/names.h"

#define GREEN "\033[32m"
#define YELLOW "\033[33m"
#define RED "\033[31m"
#define BOLD "\033[1m"
#define PLAIN "\033[m"

enum {
    GAP = 2,
    /* A wider cell shifts the rest of its own row, and does not widen the column. */
    MAX_WIDTH = 48,
};

static const char *get_state_color(const char *state)
{
    static const struct {
        const char *color, *states;
    } state_colors[] = {
        {GREEN, " active connected done finished joined open settled "},
        {YELLOW, " draining gathering held locked missing running shut unassigned unsettled "},
        {RED, " abandoned broken disconnected failed stale unfinished "},
    };
    AUTO_FREE char *word = xasprintf(" %s ", state);
    for (size_t i = 0; i < COUNT_OF(state_colors); i++)
        if (strstr(state_colors[i].states, word))
            return state_colors[i].color;
    return nullptr;
}

static void add_colored(struct output *output, const char *color, const char *string)
{
    if (color && output->has_color)
        buffer_printf(&output->text, "%s%s" PLAIN, color, string);
    else
        buffer_append_string(&output->text, string);
}

void output_add_state(struct output *output, const char *state)
{
    add_colored(output, get_state_color(state), state);
}

void table_add(struct table *table, const char *pattern, ...)
{
    table->cells = array_grow(table->cells, table->count, sizeof *table->cells);
    va_list arguments;
    va_start(arguments, pattern);
    table->cells[table->count++] = xvasprintf(pattern, arguments);
    va_end(arguments);
}

struct table table_new(const char *headings)
{
    struct table table = {};
    AUTO_FREE char *copy = xstrdup(headings);
    for (char *cursor = copy; cursor; table.columns++)
        table_add(&table, "%s", strsep(&cursor, "\t"));
    assert(table.columns <= TABLE_MAX_COLUMNS);
    return table;
}

static int get_display_width(const char *cell)
{
    int width = 0;
    uint32_t code_point;
    for (size_t left = strlen(cell), size; left && (size = utf8_decode(cell, left, &code_point));) {
        width += abs(wcwidth((wchar_t)code_point));
        cell += size;
        left -= size;
    }
    return width;
}

static void draw_table(const struct table *table, struct output *output)
{
    int widths[TABLE_MAX_COLUMNS] = {};
    for (size_t i = 0; i < table->count; i++) {
        int width = get_display_width(table->cells[i]), *widest = &widths[i % table->columns];
        *widest = MAX(*widest, MIN(width, MAX_WIDTH));
    }
    buffer_append_string(&output->text, "\n");
    for (size_t i = 0; i < table->count; i++) {
        size_t column = i % table->columns;
        const char *cell = table->cells[i];
        if (i >= table->columns && strcmp(table->cells[column], "STATE") == 0)
            output_add_state(output, cell);
        else
            add_colored(output, i < table->columns ? BOLD : nullptr, cell);
        int padding = widths[column] - get_display_width(cell);
        if (column + 1 < table->columns)
            buffer_printf(&output->text, "%*s", MAX(padding, 0) + GAP, "");
        else
            buffer_append_string(&output->text, "\n");
    }
}

void table_end(struct table *table, struct output *output)
{
    assert(table->count % table->columns == 0);
    if (table->count > table->columns)
        draw_table(table, output);
    for (size_t i = 0; i < table->count; i++)
        free(table->cells[i]);
    free(table->cells);
}
