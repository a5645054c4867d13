/* An item is any line with no control character. This module encodes one as a file name. */
#pragma once

#include "recipes/base/names.h"

constexpr int JOB_MAX_ITEMS = 100000;
constexpr int ITEM_MAX_BYTES = 4096;
/* Of all the items, without their newlines. */
constexpr int LIST_MAX_BYTES = 16 * 1024 * 1024;

/* `bytes` is borrowed, usually from an item list, and has no terminating NUL. */
struct item {
    const char *bytes;
    size_t length;
};

struct file_name {
    char string[NAME_MAX_BYTES + 1];
};

/* 64-bit FNV-1a. Stored records and znode names depend on it. */
uint64_t item_hash(struct item item);
/* `/`, `%` and a leading dot become %2F, %25 and %2E. A name that is then too long is truncated,
 * and ends with %~ and the item's hash. */
struct file_name item_file_name(struct item item);
/* The item_hash() of the item that `file_name` encodes; arbitrary if it encodes none. */
uint64_t file_name_hash(const char *file_name);
