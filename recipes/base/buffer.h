/* Byte strings: a growable buffer, and an immutable one with a reference count. */
#pragma once

#include <stdint.h>

#include "recipes/base/memory.h"

/* Zero-initialized is empty. `bytes` is nullptr, or ends in a NUL that `length` does not count. */
struct byte_buffer {
    char *bytes;
    size_t length, capacity;
};

#define AUTO_BUFFER __attribute__((cleanup(buffer_free)))

void buffer_append(struct byte_buffer *buffer, const char *bytes, size_t length);
void buffer_append_string(struct byte_buffer *buffer, const char *string);
/* Appends `string` and a newline. */
void buffer_append_line(struct byte_buffer *buffer, const char *string);
void buffer_printf(struct byte_buffer *buffer, const char *pattern, ...) PRINTF_LIKE(2, 3);
/* Truncates to `length`, or pads to it with NULs. */
void buffer_resize(struct byte_buffer *buffer, size_t length);
/* Like pwrite(2): a gap before `offset` is filled with NULs. */
void buffer_overwrite(struct byte_buffer *buffer, size_t offset, const char *bytes, size_t length);
bool buffer_equals(const struct byte_buffer *left, const struct byte_buffer *right);
/* Never nullptr. Valid until the buffer changes. */
const char *buffer_get_string(const struct byte_buffer *buffer);
/* Returns the bytes, never nullptr, for the caller to free, and leaves the buffer empty. */
char *buffer_detach(struct byte_buffer *buffer);
/* Leaves the buffer empty and usable. */
void buffer_free(struct byte_buffer *buffer);

/* Lets thousands of readers share one result. */
struct shared_buffer {
    size_t reference_count;
    struct byte_buffer buffer;
};

/* Takes the bytes of `buffer`, which is left empty. The result has one reference. */
struct shared_buffer *shared_buffer_from(struct byte_buffer *buffer);
struct shared_buffer *shared_buffer_ref(struct shared_buffer *shared);
/* `shared` may be nullptr. */
void shared_buffer_unref(struct shared_buffer *shared);
