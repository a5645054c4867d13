/* A mark page: the record of the marks of PAGE_SLOTS consecutive slots. */
#pragma once

#include "recipes/job/format/item.h"

/* So that a signed 64-bit integer holds any run number. */
constexpr uint64_t RUN_MAX = INT64_MAX;
constexpr int PAGE_SLOTS = 128;

/* An item's latest mark. A `run` of 0 means that it has none. */
struct mark {
    uint64_t run;
    bool is_failure;
};

struct mark_page {
    /* Of the item list to which its slots refer; 0 in a page that was never written. */
    uint64_t generation;
    struct mark marks[PAGE_SLOTS];
    /* Lines with keys that this version does not know; see fields_parse(). A copy of the struct
     * borrows them, and must not be freed. */
    struct byte_buffer unknown_lines;
};

#define AUTO_MARK_PAGE __attribute__((cleanup(mark_page_free)))

/* How many pages cover `slot_count` slots. */
uint32_t count_mark_pages(uint32_t slot_count);
bool marks_are_equal(struct mark left, struct mark right);
void mark_page_format(const struct mark_page *page, struct byte_buffer *data);
/* Overwrites `page`, which needs mark_page_free() whatever the result. */
struct error mark_page_parse(struct mark_page *page, const struct byte_buffer *data);
void mark_page_free(struct mark_page *page);
