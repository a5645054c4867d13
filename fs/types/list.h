/* List files: one name per line, validated at each write and stored whole at the last close. */
#pragma once

#include "fs/core/node.h"

extern const struct file_type list_file_type;

/* Appends `error`, which `parser` has returned, to the error log, with its line number. */
void list_log_parse_error(const struct node *node, const struct name_list_parser *parser,
                          struct error error);
