/* Measures heap usage through AddressSanitizer, or by interposing on glibc's allocator. */
#include "tests/sim/heap.h"

#ifdef __SANITIZE_ADDRESS__

size_t __sanitizer_get_current_allocated_bytes(void);

size_t get_heap_usage(void)
{
    return __sanitizer_get_current_allocated_bytes();
}

#else

/* glibc's own statistics count cached blocks as used, so its allocator is wrapped instead. */
void *__libc_realloc(void *old, size_t size), *__libc_calloc(size_t count, size_t size);
void *__libc_malloc(size_t size), __libc_free(void *block);
void *malloc(size_t size), *calloc(size_t count, size_t size), *realloc(void *old, size_t size);
void free(void *block);

static size_t block_count;

void *malloc(size_t size)
{
    block_count++;
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    block_count++;
    return __libc_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
    block_count += !old;
    return __libc_realloc(old, size);
}

void free(void *block)
{
    block_count -= block != nullptr;
    __libc_free(block);
}

size_t get_heap_usage(void)
{
    return block_count;
}

#endif
