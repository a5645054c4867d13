#include "recipes/base/name_list.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>

/* The most bytes of BOM and white space around a name of the greatest length. */
constexpr size_t PADDING_MAX_BYTES = 4096;

struct span {
    const char *bytes;
    size_t length;
};

static bool starts_with(struct span span, const char *prefix)
{
    return span.length >= strlen(prefix) && memcmp(span.bytes, prefix, strlen(prefix)) == 0;
}

static bool is_space(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

/* Any line may have a BOM, since files that have one get appended to others. */
static struct span trim_span(const struct byte_buffer *text)
{
    static const char bom[] = "\xef\xbb\xbf";
    struct span span = {buffer_get_string(text), text->length};
    while (span.length && (is_space(span.bytes[0]) || starts_with(span, bom))) {
        size_t skipped = is_space(span.bytes[0]) ? 1 : strlen(bom);
        span = (struct span){span.bytes + skipped, span.length - skipped};
    }
    while (span.length && is_space(span.bytes[span.length - 1]))
        span.length--;
    return span;
}

static struct error validate_encoding(struct span span)
{
    if (starts_with(span, "\xff\xfe") || starts_with(span, "\xfe\xff") ||
        memchr(span.bytes, '\0', span.length))
        return (struct error){EILSEQ, "the text is UTF-16 or has NUL bytes; save it as UTF-8"};
    return NO_ERROR;
}

struct error trim_value(const struct byte_buffer *input, char **value)
{
    struct span span = trim_span(input);
    *value = xmemdup0(span.bytes, span.length);
    return validate_encoding(span);
}

/* Unless `is_complete`, it reports only the errors that no further bytes can remove. */
static struct error validate_line(const struct name_list_parser *parser, struct span line,
                                  bool is_complete)
{
    const struct name_list_limits *limits = parser->limits;
    struct error error = validate_encoding(line);
    if (error.code || !line.length)
        return error;
    if (line.length > limits->max_name_bytes)
        return (struct error){ENAMETOOLONG, limits->too_long_message};
    if (has_control_character(line.bytes, line.length))
        return (struct error){EINVAL, "a name cannot have a tab or another control character; "
                                      "put one name on each line"};
    if (!limits->validate_name)
        return error;
    /* A prefix of a valid name may be a reserved name. */
    bool may_grow = !is_complete && line.length < limits->max_name_bytes;
    AUTO_FREE char *name = xasprintf("%.*s%s", (int)line.length, line.bytes, may_grow ? "x" : "");
    return limits->validate_name(name);
}

/* Refuses what trim_span() has removed from the current line, other than a BOM and a final CR. */
static struct error validate_padding(const struct name_list_parser *parser, struct span name)
{
    if (!parser->limits->is_exact || !name.length)
        return NO_ERROR;
    const char *line = parser->partial_line.bytes, *name_end = name.bytes + name.length;
    if (line + strcspn(line, " \t\r") < name.bytes || name_end[strspn(name_end, "\r")])
        return (struct error){EINVAL, "a line cannot start or end with a space or tab, since it "
                                      "would name another item without it; remove the padding, "
                                      "or rename what the item refers to"};
    return NO_ERROR;
}

static uint32_t *find_index_slot(const struct name_list_parser *parser, struct span name)
{
    unsigned hash;
    HASH_VALUE(name.bytes, (unsigned)name.length, hash);
    for (size_t i = hash;; i++) {
        uint32_t *slot = &parser->name_index[i & (parser->name_index_size - 1)];
        if (!*slot)
            return slot;
        const char *other = parser->normalized.bytes + *slot - 1;
        if (strncmp(other, name.bytes, name.length) == 0 && other[name.length] == '\n')
            return slot;
    }
}

static void grow_index(struct name_list_parser *parser)
{
    if (parser->count * 2 < parser->name_index_size)
        return;
    free(parser->name_index);
    parser->name_index_size = parser->name_index_size ? parser->name_index_size * 4 : 64;
    parser->name_index = xcalloc(parser->name_index_size, sizeof *parser->name_index);
    for (size_t offset = 0; offset < parser->normalized.length;) {
        struct span name = {parser->normalized.bytes + offset,
                            strcspn(parser->normalized.bytes + offset, "\n")};
        *find_index_slot(parser, name) = (uint32_t)offset + 1;
        offset += name.length + 1;
    }
}

static struct error add_name(struct name_list_parser *parser, struct span name)
{
    grow_index(parser);
    uint32_t *slot = find_index_slot(parser, name);
    if (*slot)
        return NO_ERROR;
    if (parser->count == parser->limits->max_names)
        return (struct error){ENOSPC, parser->limits->too_many_message};
    if (parser->normalized.length - parser->count + name.length > parser->limits->max_total_bytes)
        return (struct error){ENOSPC, parser->limits->too_large_message};
    *slot = (uint32_t)parser->normalized.length + 1;
    buffer_append(&parser->normalized, name.bytes, name.length);
    buffer_append(&parser->normalized, "\n", 1);
    parser->count++;
    return NO_ERROR;
}

struct error name_list_finish(struct name_list_parser *parser)
{
    struct span line = trim_span(&parser->partial_line);
    struct error error = validate_line(parser, line, true);
    if (!error.code)
        error = validate_padding(parser, line);
    if (!error.code && line.length)
        error = add_name(parser, line);
    buffer_resize(&parser->partial_line, 0);
    return error;
}

struct error name_list_parse(struct name_list_parser *parser, const char *bytes, size_t length)
{
    for (const char *end = bytes + length; bytes < end;) {
        const char *line_end = bytes;
        while (line_end < end && *line_end != '\n' &&
               (*line_end != '\r' || parser->limits->is_exact))
            line_end++;
        buffer_append(&parser->partial_line, bytes, (size_t)(line_end - bytes));
        if (line_end == end)
            break;
        struct error error = name_list_finish(parser);
        if (error.code)
            return error;
        parser->line_count += *line_end == '\n';
        bytes = line_end + 1;
    }
    if (parser->partial_line.length > parser->limits->max_name_bytes + PADDING_MAX_BYTES)
        return (struct error){ENAMETOOLONG, parser->limits->too_long_message};
    return validate_line(parser, trim_span(&parser->partial_line), false);
}

void name_list_parser_free(struct name_list_parser *parser)
{
    buffer_free(&parser->normalized);
    buffer_free(&parser->partial_line);
    free(parser->name_index);
    *parser = (struct name_list_parser){.limits = parser->limits};
}
