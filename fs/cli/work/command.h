/* COMMAND of `coordfs work` as a template, in which a placeholder stands for the item: an argument
 * that is exactly {}, or with -I STRING each occurrence of STRING. */
#pragma once

#include "fs/cli/work/options.h"

/* Exits if a placeholder would be passed on literally, or would make an item part of a script. */
void check_command_template(const struct work_options *options);
/* Returns a worker's nullptr-terminated argv as one allocation, which the caller frees. */
char **build_worker_argv(const struct work_options *options, const char *item);
/* Whether the item determines argv[0], so that a failed exec is a failure of that item. */
bool is_program_named_by_item(const struct work_options *options);
/* Identifies the template: equal for equal arguments and an equal -I STRING. Never 0. */
uint64_t hash_command_template(const struct work_options *options);
