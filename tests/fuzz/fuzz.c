/* The libFuzzer entry point, and the checks that the fuzz targets share. */
#include "tests/fuzz/fuzz.h"

#include <stdio.h>

int LLVMFuzzerTestOneInput(const char *bytes, size_t length);

int LLVMFuzzerTestOneInput(const char *bytes, size_t length)
{
    /* The copy has no spare capacity, so that AddressSanitizer detects a read past its end. */
    AUTO_BUFFER struct byte_buffer input = {xmemdup0(bytes, length), length, length + 1};
    fuzz(&input);
    return 0;
}

void check_failed(const char *condition, const char *file, int line)
{
    (void)fprintf(stderr, "%s:%d: check failed: %s\n", file, line, condition);
    abort();
}

bool texts_are_equal(const struct byte_buffer *left, const struct byte_buffer *right)
{
    return left->length == right->length &&
           memcmp(buffer_get_string(left), buffer_get_string(right), left->length) == 0;
}

void check_copy(bool (*copy)(const struct byte_buffer *data, struct byte_buffer *out),
                const struct byte_buffer *data)
{
    AUTO_BUFFER struct byte_buffer first = {}, second = {};
    if (copy(data, &first))
        CHECK(copy(&first, &second) && texts_are_equal(&first, &second));
}

bool is_printable(const char *string, const char *allowed)
{
    for (size_t left = strlen(string), size; left; string += size, left -= size) {
        uint32_t code;
        size = utf8_decode(string, left, &code);
        if (!size || ((code < 0x20 || (code >= 0x7f && code <= 0x9f)) && !strchr(allowed, *string)))
            return false;
    }
    return true;
}

bool is_explained(struct error error)
{
    return !error.code || (error.message && strstr(error.message, "; "));
}
