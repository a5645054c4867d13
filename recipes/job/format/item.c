#include "recipes/job/format/item.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "recipes/base/fields.h"

#define HASH_SEPARATOR "%~"

constexpr size_t ESCAPE_BYTES = 3;
/* What a truncated name keeps, before HASH_SEPARATOR and 16 hexadecimal digits. */
constexpr size_t MAX_PREFIX_BYTES = NAME_MAX_BYTES - (sizeof HASH_SEPARATOR - 1) - 16;

uint64_t item_hash(struct item item)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < item.length; i++)
        hash = (hash ^ (unsigned char)item.bytes[i]) * 0x100000001b3;
    return hash;
}

struct file_name item_file_name(struct item item)
{
    struct file_name name;
    size_t length = 0, prefix_length = 0;
    for (size_t i = 0; i < item.length; i++) {
        char byte = item.bytes[i];
        bool continues_character = (byte & 0xc0) == 0x80;
        if (length <= MAX_PREFIX_BYTES && !continues_character)
            prefix_length = length;
        const char *escape = byte == '/' ? "%2F" : byte == '%' ? "%25" : nullptr;
        if (byte == '.' && i == 0)
            escape = "%2E";
        size_t size = escape ? ESCAPE_BYTES : 1;
        if (length + size > NAME_MAX_BYTES) {
            snprintf(name.string + prefix_length, sizeof name.string - prefix_length,
                     "%s%016" PRIx64, HASH_SEPARATOR, item_hash(item));
            return name;
        }
        memcpy(name.string + length, escape ? escape : &byte, size);
        length += size;
    }
    name.string[length] = '\0';
    return name;
}

uint64_t file_name_hash(const char *file_name)
{
    const char *separator = strstr(file_name, HASH_SEPARATOR);
    uint64_t hash;
    if (separator && parse_hex(separator + strlen(HASH_SEPARATOR), &hash))
        return hash;
    AUTO_FREE char *item = decode_znode_name(file_name);
    return item_hash((struct item){item, strlen(item)});
}
