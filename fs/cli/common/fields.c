#include "fs/cli/common/fields.h"

#include <string.h>

#include "recipes/base/fields.h"
#include "recipes/base/names.h"

enum {
    MAX_DISPLAYED_NAMES = 10,
};

/* Finds the next line with that key, and moves the cursor to the end of its value. */
static const char *find_next_value(const char **cursor, const char *key)
{
    size_t length = strlen(key);
    while (**cursor) {
        const char *line = *cursor + (**cursor == '\n');
        *cursor = strchrnul(line, '\n');
        if (strncmp(line, key, length) == 0 && line[length] == ' ')
            return line + length + 1;
    }
    return nullptr;
}

char *get_field_string(const struct byte_buffer *lines, const char *key)
{
    const char *cursor = buffer_get_string(lines);
    const char *value = find_next_value(&cursor, key);
    return value ? xmemdup0(value, (size_t)(cursor - value)) : nullptr;
}

uint64_t get_field_number(const struct byte_buffer *lines, const char *key)
{
    AUTO_FREE char *value = get_field_string(lines, key);
    uint64_t number;
    return value && parse_decimal(value, &number) ? number : 0;
}

bool field_equals(const struct byte_buffer *lines, const char *key, const char *value)
{
    AUTO_FREE char *found = get_field_string(lines, key);
    return found && strcmp(found, value) == 0;
}

char *read_next_line(char **cursor)
{
    return *cursor && **cursor ? strsep(cursor, "\n") : nullptr;
}

char *item_from_file_name(const char *file)
{
    return decode_znode_name(file);
}

void name_summary_add(struct name_summary *summary, const char *name)
{
    if (summary->count++ < MAX_DISPLAYED_NAMES)
        buffer_printf(summary->buffer, "%s%s", summary->count > 1 ? ", " : "", name);
}

void name_summary_end(const struct name_summary *summary)
{
    if (summary->count > MAX_DISPLAYED_NAMES)
        buffer_printf(summary->buffer, " and %zu more", summary->count - MAX_DISPLAYED_NAMES);
}

size_t collect_field_names(const struct byte_buffer *lines, const char *key, size_t column,
                           const char *state, struct byte_buffer *names)
{
    struct name_summary summary = {.buffer = names};
    const char *cursor = buffer_get_string(lines);
    for (const char *value; (value = find_next_value(&cursor, key));) {
        AUTO_FREE char *name = xmemdup0(value, (size_t)(cursor - value));
        char *columns = name;
        const char *found = nullptr;
        for (size_t i = 0; i <= column; i++)
            found = strsep(&columns, "\t");
        if (!state || (found && strcmp(found, state) == 0))
            name_summary_add(&summary, name);
    }
    name_summary_end(&summary);
    return summary.count;
}
