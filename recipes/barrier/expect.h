/* The `expect` list: which names may join, in order of rank. */
#pragma once

#include <uthash.h>

#include "recipes/base/name_list.h"

extern const struct name_list_limits barrier_expect_limits;

struct expect_entry {
    const char *name;
    UT_hash_handle hh;
};

/* Zero-initialized is empty. */
struct expect_list {
    /* The record's `expect_version` for which the list was read. */
    uint64_t version;
    /* The list as stored, one name a line, or nullptr. */
    struct shared_buffer *lines;
    /* An array by rank, and a hash table of its elements. The names point into `storage`. */
    struct expect_entry *entries, *by_name;
    size_t count;
    char *storage;
};

/* Replaces the contents of `expect`. Fails, and leaves it empty, unless `data` is a normalized list
 * of `size` names. */
[[nodiscard]] bool expect_list_parse(struct expect_list *expect, uint64_t version, uint64_t size,
                                     const struct byte_buffer *data);
/* An empty list allows every name. */
bool expect_list_allows(const struct expect_list *expect, const char *name);
/* Leaves the list empty. */
void expect_list_free(struct expect_list *expect);
