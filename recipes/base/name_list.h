/* Parses values and lists of names as editors save them: with or without a BOM, CRLF, blank lines,
 * padding or a last newline. */
#pragma once

#include "recipes/base/names.h"

/* Sets `*value`, which the caller frees in any case, to `input` without its BOM and surrounding
 * white space. UTF-16 or a NUL gives EILSEQ. */
struct error trim_value(const struct byte_buffer *input, char **value);

struct name_list_limits {
    size_t max_names, max_name_bytes, max_total_bytes;
    /* The error message for each of those limits. */
    const char *too_many_message, *too_long_message, *too_large_message;
    /* Optional: further rules for one name. Control characters are always refused. */
    struct error (*validate_name)(const char *name);
    /* A line that starts or ends with a space or tab is refused instead of trimmed, and a CR that
     * is not at the end of its line is a control character instead of a line break. */
    bool is_exact;
};

/* A streaming parser that keeps each name once. Zero-initialize it, and set `limits`. */
struct name_list_parser {
    const struct name_list_limits *limits;
    /* One name a line, in order of first appearance. */
    struct byte_buffer normalized;
    size_t count;
    /* Lines ended so far. */
    size_t line_count;
    struct byte_buffer partial_line;
    /* An open-addressed set of offsets into `normalized`, each plus one. */
    uint32_t *name_index;
    size_t name_index_size;
};

/* After an error, the invalid line is number `line_count + 1`, and the parser can only be freed. A
 * last line with no newline is validated as far as it has been read. */
struct error name_list_parse(struct name_list_parser *parser, const char *bytes, size_t length);
/* Ends a last line that has no newline. */
struct error name_list_finish(struct name_list_parser *parser);
/* Leaves the parser empty, with its `limits`. */
void name_list_parser_free(struct name_list_parser *parser);
