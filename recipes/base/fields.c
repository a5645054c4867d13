#include "recipes/base/fields.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

const struct error corrupt_record_error = {
    EBADMSG, "its znodes are corrupt or were not created by coordfs; remove it with rmdir"};
const struct error unsupported_record_error = {
    EPROTONOSUPPORT, "it requires a feature that this version lacks; upgrade coordfs"};

static bool parse_digits(const char *string, const char *digits, uint64_t *value)
{
    if (!*string || string[strspn(string, digits)])
        return false;
    errno = 0;
    *value = strtoull(string, nullptr, (int)strlen(digits));
    return errno == 0;
}

bool parse_decimal(const char *string, uint64_t *value)
{
    return parse_digits(string, "0123456789", value);
}

bool parse_hex(const char *string, uint64_t *value)
{
    return parse_digits(string, "0123456789abcdef", value);
}

bool parse_dashed(const char *string, uint64_t *numbers, size_t count)
{
    AUTO_FREE char *copy = xstrdup(string);
    char *cursor = copy;
    for (size_t i = 0; i < count; i++)
        if (!cursor || !parse_hex(strsep(&cursor, "-"), &numbers[i]))
            return false;
    return !cursor;
}

char *read_next_field(char **cursor, char **value)
{
    if (!*cursor || !**cursor)
        return nullptr;
    char *line = strsep(cursor, "\n");
    *value = strchrnul(line, ' ');
    if (**value)
        *(*value)++ = '\0';
    return line;
}

static bool has_requirement(const char *storage, size_t length)
{
    static const char pattern[] = "\nrequires ";
    size_t pattern_length = sizeof pattern - 1;
    return strncmp(storage, pattern + 1, pattern_length - 1) == 0 ||
           memmem(storage, length, pattern, pattern_length);
}

struct error fields_parse(char *storage, size_t length, field_parser *parse_field, void *record,
                          struct byte_buffer *unknown_lines)
{
    assert(storage[length] == '\0');
    if (has_requirement(storage, length))
        return unsupported_record_error;
    if (strlen(storage) != length)
        return corrupt_record_error;
    for (char *cursor = storage, *key, *value; (key = read_next_field(&cursor, &value));) {
        enum field_result result = parse_field(record, key, value);
        if (result == FIELD_INVALID)
            return corrupt_record_error;
        if (result == FIELD_UNKNOWN_KEY && unknown_lines && *key)
            buffer_printf(unknown_lines, "%s%s%s\n", key, *value ? " " : "", value);
    }
    return NO_ERROR;
}
