/* Looks up keys in the `key value` lines of a status file, without modifying it. */
#pragma once

#include "recipes/base/buffer.h"

/* The value of the first line with that key, for the caller to free. nullptr if there is none. */
char *get_field_string(const struct byte_buffer *lines, const char *key);
/* 0 if there is none. */
uint64_t get_field_number(const struct byte_buffer *lines, const char *key);
bool field_equals(const struct byte_buffer *lines, const char *key, const char *value);

/* Splits the next line off `*cursor`, in place. nullptr at the end, or if `*cursor` is nullptr. */
char *read_next_line(char **cursor);
/* Decodes the file name of an item, for the caller to free. A shortened name stays shortened. */
char *item_from_file_name(const char *file);

/* Appends "a, b, c and 12 more" to `buffer`. Zero-initialize it, and set `buffer`. */
struct name_summary {
    struct byte_buffer *buffer;
    size_t count;
};

void name_summary_add(struct name_summary *summary, const char *name);
void name_summary_end(const struct name_summary *summary);

/* Counts the lines with `key` whose tab-separated `column`, from 0, equals `state`, or all of them
 * if `state` is nullptr. Appends their first columns to `names`, as a name_summary does. */
size_t collect_field_names(const struct byte_buffer *lines, const char *key, size_t column,
                           const char *state, struct byte_buffer *names);
