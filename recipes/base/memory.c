#include "recipes/base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *check_allocation(void *pointer)
{
    if (!pointer) {
        fputs("coordfs: out of memory\n", stderr);
        abort();
    }
    return pointer;
}

void *xcalloc(size_t count, size_t size)
{
    return check_allocation(calloc(count ? count : 1, size));
}

void *xreallocarray(void *array, size_t count, size_t size)
{
    return check_allocation(reallocarray(array, count ? count : 1, size));
}

void *array_grow(void *array, size_t count, size_t size)
{
    /* The capacity is the next power of two, so it need not be stored. */
    if ((count & (count - 1)) == 0)
        array = xreallocarray(array, count * 2, size);
    memset((char *)array + count * size, 0, size);
    return array;
}

char *xstrdup(const char *string)
{
    return check_allocation(strdup(string));
}

char *xmemdup0(const char *bytes, size_t length)
{
    char *copy = check_allocation(malloc(length + 1));
    if (length)
        memcpy(copy, bytes, length);
    copy[length] = '\0';
    return copy;
}

char *xvasprintf(const char *pattern, va_list arguments)
{
    char *result;
    return check_allocation(vasprintf(&result, pattern, arguments) < 0 ? nullptr : result);
}

char *xasprintf(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    char *result = xvasprintf(pattern, arguments);
    va_end(arguments);
    return result;
}

void free_indirect(void *variable)
{
    free(*(void **)variable);
}
