/* Allocation that cannot fail: out of memory aborts the process, which peers see as a lost mount.
 * No function here returns nullptr, and the caller frees each result. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define CONTAINER_OF(pointer, type, field)                                                         \
    ((type *)(void *)((char *)(pointer) - offsetof(type, field)))
#define PRINTF_LIKE(pattern, first) __attribute__((format(printf, pattern, first)))
/* Frees a pointer variable when its scope ends. */
#define AUTO_FREE __attribute__((cleanup(free_indirect)))

/* `count` may be 0. */
[[gnu::returns_nonnull]] void *xcalloc(size_t count, size_t size);
[[gnu::returns_nonnull]] void *xreallocarray(void *array, size_t count, size_t size);
/* Returns `array` with capacity for element `count`, which is zeroed. `array` holds `count`
 * elements, and is nullptr or the result of this function. */
[[gnu::returns_nonnull]] void *array_grow(void *array, size_t count, size_t size);
[[gnu::returns_nonnull]] char *xstrdup(const char *string);
/* Copies `length` bytes and appends a NUL. */
[[gnu::returns_nonnull]] char *xmemdup0(const char *bytes, size_t length);
[[gnu::returns_nonnull]] char *xasprintf(const char *pattern, ...) PRINTF_LIKE(1, 2);
[[gnu::returns_nonnull]] char *xvasprintf(const char *pattern, va_list arguments) PRINTF_LIKE(1, 0);

/* For AUTO_FREE. `variable` is the address of a pointer. */
void free_indirect(void *variable);
