/* Helpers for the fuzz targets. Each target is one C file that defines fuzz(), with its seed inputs
 * in seeds/NAME. */
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "recipes/base/names.h"

/* `input` may contain NULs, and is also NUL-terminated, for the parsers that take a string. */
void fuzz(const struct byte_buffer *input);

#define CHECK(condition) ((condition) ? (void)0 : check_failed(#condition, __FILE__, __LINE__))
[[noreturn]] void check_failed(const char *condition, const char *file, int line);

bool texts_are_equal(const struct byte_buffer *left, const struct byte_buffer *right);
/* Checks a round trip. `copy` parses a record and, if it is valid, formats it and returns true. Its
 * output for `data` must then be valid, and be copied unchanged. */
void check_copy(bool (*copy)(const struct byte_buffer *data, struct byte_buffer *out),
                const struct byte_buffer *data);
/* Whether `string` is valid UTF-8 with no control characters except those in `allowed`. */
bool is_printable(const char *string, const char *allowed);
/* Whether `error` is NO_ERROR, or has a message of the form "cause; remedy". */
bool is_explained(struct error error);
