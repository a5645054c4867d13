/* The cached marks, counted page by page so that a new mark costs the same in a job of any size. */
#pragma once

#include "recipes/job/state/state.h"

/* Of the listed items, in the current run. */
struct mark_counts {
    uint32_t finished, failed, pending;
};

/* The latest mark of the item in `slot`, in any run. `slot` must be within a cached page. */
struct mark job_get_mark(const struct job *job, uint32_t slot);
/* Recomputes the counts of page `index` and its bits of `cache.pending`. It must follow every
 * change to that page, the list or the run. */
void job_recount_page(struct job *job, uint32_t index);
struct mark_counts job_count_marks(const struct job *job);
