/* Line and field lookups in the output of a call. */
#include "tests/sim/output.h"

#include <stdlib.h>
#include <string.h>

static const char *get_next_line(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return *end ? end + 1 : end;
}

const char *find_line(const char *lines, const char *prefix)
{
    for (size_t length = strlen(prefix); *lines; lines = get_next_line(lines))
        if (strncmp(lines, prefix, length) == 0)
            return lines;
    return nullptr;
}

size_t count_lines(const char *lines, const char *prefix)
{
    size_t count = 0;
    for (; (lines = find_line(lines, prefix)); lines = get_next_line(lines))
        count++;
    return count;
}

static const char *find_value(const char *lines, const char *prefix, char separator)
{
    for (size_t length = strlen(prefix); (lines = find_line(lines, prefix));
         lines = get_next_line(lines))
        if (lines[length] == separator)
            return lines + length + 1;
    return nullptr;
}

bool has_line(const char *lines, const char *line)
{
    return find_value(lines, line, '\n') != nullptr;
}

static char *copy_to_simulation(const char *bytes, size_t length)
{
    return memcpy(simulation_allocate(length + 1), bytes, length);
}

const char *get_status_field(const char *status, const char *key)
{
    const char *value = find_value(status, key, ' ');
    return value ? copy_to_simulation(value, strcspn(value, "\t\n")) : "";
}

uint64_t get_status_number(const char *status, const char *key)
{
    const char *value = find_value(status, key, ' ');
    return value ? strtoull(value, nullptr, 10) : 0;
}

size_t split_text(const char *text, const char *separators, const char **parts, size_t capacity)
{
    size_t count = 0;
    char *copy = copy_to_simulation(text, strlen(text)), *cursor;
    for (char *part;
         count < capacity && (part = strtok_r(count ? nullptr : copy, separators, &cursor));)
        parts[count++] = part;
    return count;
}
