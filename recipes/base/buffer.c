#include "recipes/base/buffer.h"

#include <stdlib.h>
#include <string.h>

static void reserve(struct byte_buffer *buffer, size_t length)
{
    if (buffer->bytes && length < buffer->capacity)
        return;
    buffer->capacity = length + 1 > buffer->capacity * 2 ? length + 1 : buffer->capacity * 2;
    buffer->bytes = xreallocarray(buffer->bytes, buffer->capacity, 1);
}

void buffer_append(struct byte_buffer *buffer, const char *bytes, size_t length)
{
    reserve(buffer, buffer->length + length);
    if (length)
        memcpy(buffer->bytes + buffer->length, bytes, length);
    buffer->length += length;
    buffer->bytes[buffer->length] = '\0';
}

void buffer_append_string(struct byte_buffer *buffer, const char *string)
{
    buffer_append(buffer, string, strlen(string));
}

void buffer_append_line(struct byte_buffer *buffer, const char *string)
{
    buffer_append_string(buffer, string);
    buffer_append(buffer, "\n", 1);
}

void buffer_printf(struct byte_buffer *buffer, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    char *piece = xvasprintf(pattern, arguments);
    va_end(arguments);
    buffer_append_string(buffer, piece);
    free(piece);
}

void buffer_resize(struct byte_buffer *buffer, size_t length)
{
    reserve(buffer, length);
    if (length > buffer->length)
        memset(buffer->bytes + buffer->length, 0, length - buffer->length);
    buffer->length = length;
    buffer->bytes[length] = '\0';
}

void buffer_overwrite(struct byte_buffer *buffer, size_t offset, const char *bytes, size_t length)
{
    if (offset + length >= buffer->length)
        buffer_resize(buffer, offset + length);
    memcpy(buffer->bytes + offset, bytes, length);
}

bool buffer_equals(const struct byte_buffer *left, const struct byte_buffer *right)
{
    return left->length == right->length &&
           memcmp(buffer_get_string(left), buffer_get_string(right), left->length) == 0;
}

const char *buffer_get_string(const struct byte_buffer *buffer)
{
    return buffer->bytes ? buffer->bytes : "";
}

char *buffer_detach(struct byte_buffer *buffer)
{
    char *bytes = buffer->bytes ? buffer->bytes : xstrdup("");
    *buffer = (struct byte_buffer){};
    return bytes;
}

void buffer_free(struct byte_buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct byte_buffer){};
}

struct shared_buffer *shared_buffer_from(struct byte_buffer *buffer)
{
    struct shared_buffer *shared = xcalloc(1, sizeof *shared);
    *shared = (struct shared_buffer){.reference_count = 1, .buffer = *buffer};
    *buffer = (struct byte_buffer){};
    return shared;
}

struct shared_buffer *shared_buffer_ref(struct shared_buffer *shared)
{
    shared->reference_count++;
    return shared;
}

void shared_buffer_unref(struct shared_buffer *shared)
{
    if (!shared || --shared->reference_count)
        return;
    buffer_free(&shared->buffer);
    free(shared);
}
