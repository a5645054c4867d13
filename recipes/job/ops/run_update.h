/* A value that is written to a job's `run`: `N`, `next` or `reset N`. */
#pragma once

#include "recipes/base/names.h"

struct run_update {
    enum {
        /* The value is blank. */
        RUN_UNCHANGED,
        RUN_RAISE,
        RUN_NEXT,
        RUN_RESET,
    } kind;
    /* N, which is at most RUN_MAX, and for RUN_RESET at least 1. */
    uint64_t run;
};

struct error run_update_parse(struct run_update *update, const struct byte_buffer *input);
