/* Numbers, and the `key value` lines of which every stored record and status file consists. */
#pragma once

#include "recipes/base/buffer.h"
#include "recipes/base/error.h"

/* Both require the whole string to be digits, in lower case: no sign, no space, no overflow. */
[[nodiscard]] bool parse_decimal(const char *string, uint64_t *value);
[[nodiscard]] bool parse_hex(const char *string, uint64_t *value);
/* Exactly `count` hexadecimal numbers, separated by dashes. */
[[nodiscard]] bool parse_dashed(const char *string, uint64_t *numbers, size_t count);

/* Splits the next line off `*cursor`, in place, and returns its key, or nullptr at the end or if
 * `*cursor` is nullptr. `*value` is what follows the first space, or empty. */
char *read_next_field(char **cursor, char **value);

enum field_result {
    FIELD_INVALID,
    FIELD_VALID,
    FIELD_UNKNOWN_KEY,
};

/* Parses one line into `record`. For FIELD_UNKNOWN_KEY it must leave `value` unchanged. */
typedef enum field_result field_parser(void *record, const char *key, char *value);

static inline enum field_result field_result_from(bool is_valid)
{
    return is_valid ? FIELD_VALID : FIELD_INVALID;
}

/* EBADMSG. A recipe replaces its message with one that names the type of object. */
extern const struct error corrupt_record_error;
/* EPROTONOSUPPORT: the record has a line `requires FEATURE`, and this version knows no feature. */
extern const struct error unsupported_record_error;

/* Parses a stored record by the rule that lets versions share a root:
 * - A `requires` line gives unsupported_record_error, whatever else the record holds.
 * - A NUL or an invalid field gives corrupt_record_error.
 * - A line with an unknown key is appended to `unknown_lines`. Whoever writes the record back must
 *   include those lines. `unknown_lines` may be nullptr for a record that is never written back.
 * `storage` is a writable copy of the record's `length` bytes, with a NUL after them. It is split
 * in place, so `parse_field` may keep pointers into it. */
struct error fields_parse(char *storage, size_t length, field_parser *parse_field, void *record,
                          struct byte_buffer *unknown_lines);
