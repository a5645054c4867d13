#include "recipes/base/names.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool is_control(uint32_t code_point)
{
    return code_point < 0x20 || (code_point >= 0x7f && code_point <= 0x9f);
}

size_t utf8_decode(const char *bytes, size_t length, uint32_t *code_point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *in = (const unsigned char *)bytes;
    *code_point = in[0];
    if (in[0] < 0x80)
        return 1;
    size_t size = in[0] < 0xc0 ? 0 : in[0] < 0xe0 ? 2 : in[0] < 0xf0 ? 3 : in[0] < 0xf8 ? 4 : 0;
    if (!size || size > length)
        return 0;
    uint32_t value = in[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((in[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (in[i] & 0x3fU);
    }
    *code_point = value;
    bool surrogate = value >= 0xd800 && value <= 0xdfff;
    return value < smallest[size] || value > 0x10ffff || surrogate ? 0 : size;
}

bool has_control_character(const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        uint32_t code_point;
        if (utf8_decode(bytes + i, length - i, &code_point) && is_control(code_point))
            return true;
    }
    return false;
}

struct error validate_name(const char *name)
{
    size_t length = strlen(name);
    if (length > NAME_MAX_BYTES)
        return (struct error){ENAMETOOLONG, "the limit for a name is 255 bytes; shorten it"};
    if (has_control_character(name, length))
        return (struct error){EINVAL, "a name cannot have a control character; remove it"};
    if (!length || name[0] == '.' || strchr(name, '/'))
        return (struct error){
            EINVAL, "a name cannot be empty, start with a dot or have a slash; choose another"};
    return NO_ERROR;
}

struct error validate_member_name(const char *name)
{
    static const char *const reserved[] = {"size",  "expect", "ready",    "done",
                                           "abort", "status", "finished", "events"};
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (strcmp(name, reserved[i]) == 0)
            return (struct error){EINVAL, "that name is reserved; choose another"};
    return validate_name(name);
}

static bool is_escape(const char *string)
{
    static const char digits[] = "0123456789ABCDEF";
    return string[0] == '%' && string[1] && strchr(digits, string[1]) && string[2] &&
           strchr(digits, string[2]);
}

static bool is_accepted_by_server(uint32_t code_point)
{
    return !is_control(code_point) && code_point != '/' && code_point < 0xfff0 &&
           (code_point < 0xd800 || code_point > 0xf8ff);
}

char *encode_znode_name(const char *name)
{
    struct byte_buffer znode = {};
    for (size_t remaining_bytes = strlen(name); remaining_bytes;) {
        uint32_t code_point;
        size_t size = utf8_decode(name, remaining_bytes, &code_point);
        if (size && is_accepted_by_server(code_point) && !is_escape(name)) {
            buffer_append(&znode, name, size);
        } else {
            size = 1;
            buffer_printf(&znode, "%%%02X", (unsigned char)*name);
        }
        name += size;
        remaining_bytes -= size;
    }
    return buffer_detach(&znode);
}

char *decode_znode_name(const char *znode)
{
    char *name = xstrdup(znode);
    char *out = name;
    for (; *znode; out++) {
        if (is_escape(znode) && strncmp(znode, "%00", 3) != 0) {
            *out = (char)strtol((char[]){znode[1], znode[2], '\0'}, nullptr, 16);
            znode += 3;
        } else {
            *out = *znode++;
        }
    }
    *out = '\0';
    return name;
}

char *decode_canonical_znode_name(const char *znode, struct error (*validate)(const char *name))
{
    char *name = decode_znode_name(znode);
    AUTO_FREE char *encoded = encode_znode_name(name);
    if (!validate(name).code && strcmp(encoded, znode) == 0)
        return name;
    free(name);
    return nullptr;
}

void buffer_append_escaped(struct byte_buffer *buffer, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length;) {
        uint32_t code_point;
        size_t size = utf8_decode(bytes + i, length - i, &code_point);
        if (size && !is_control(code_point)) {
            buffer_append(buffer, bytes + i, size);
            i += size;
        } else {
            buffer_printf(buffer, "\\x%02x", (unsigned char)bytes[i++]);
        }
    }
}
