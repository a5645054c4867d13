/* The command line of `coordfs work`. */
#pragma once

#include "recipes/base/buffer.h"

enum mode {
    MODE_CONTINUOUS,
    MODE_ONCE,
    MODE_EVERY,
};

struct work_options {
    const char *path;
    char **command;
    enum mode mode;
    /* nullptr or 0 for an option that is absent. */
    const char *items, *items_from, *name;
    /* The value of -I. */
    const char *placeholder;
    uint64_t run;
    int64_t period_ms;
    bool starts_next_run, keeps_items, retries_failed;
    /* With the defaults filled in. */
    int64_t grace_ms;
    size_t parallel;
    unsigned retries;
};

/* Exits on a usage error. COMMAND is left to check_command_template(). */
void work_options_parse(struct work_options *options, int argc, char **argv);
