/* Parses the output of a call: `key value` lines and lists of names. */
#pragma once

#include "tests/sim/model/simulation.h"

/* Returns the value of the first `key value` line, up to a tab, or "" if there is none. */
const char *get_status_field(const char *status, const char *key);
uint64_t get_status_number(const char *status, const char *key);
bool has_line(const char *lines, const char *line);
/* Returns the first line that starts with `prefix`, or nullptr. */
const char *find_line(const char *lines, const char *prefix);
size_t count_lines(const char *lines, const char *prefix);
/* Splits a copy of `text` into at most `capacity` parts, and returns their number. The parts are
 * valid until simulation_end(). */
size_t split_text(const char *text, const char *separators, const char **parts, size_t capacity);
