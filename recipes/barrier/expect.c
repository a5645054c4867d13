#include "recipes/barrier/expect.h"

#include <stdlib.h>
#include <string.h>

#include "recipes/base/names.h"

static_assert(MAX_MEMBER_COUNT == 10000 && NAME_MAX_BYTES == 255 &&
                  MAX_MEMBER_NAME_TOTAL_BYTES == 512 * 1024,
              "update the messages below");

const struct name_list_limits barrier_expect_limits = {
    .max_names = MAX_MEMBER_COUNT,
    .max_name_bytes = NAME_MAX_BYTES,
    .max_total_bytes = MAX_MEMBER_NAME_TOTAL_BYTES,
    .too_many_message = "the limit is 10,000 members in a round; use several barriers",
    .too_long_message = "the limit for a name is 255 bytes; shorten it",
    .too_large_message = "the limit for a round's names is 512 KiB in all; shorten them",
    .validate_name = validate_member_name,
};

bool expect_list_parse(struct expect_list *expect, uint64_t version, uint64_t size,
                       const struct byte_buffer *data)
{
    expect_list_free(expect);
    struct name_list_parser parser = {.limits = &barrier_expect_limits};
    bool is_valid = !name_list_parse(&parser, buffer_get_string(data), data->length).code &&
                    parser.normalized.length == data->length && parser.count == size &&
                    strcmp(buffer_get_string(&parser.normalized), buffer_get_string(data)) == 0;
    if (is_valid) {
        expect->version = version;
        expect->storage = xstrdup(buffer_get_string(data));
        expect->lines = shared_buffer_from(&parser.normalized);
        expect->entries = xcalloc(parser.count, sizeof *expect->entries);
        struct expect_entry *by_name = nullptr;
        for (char *cursor = expect->storage; expect->count < parser.count;) {
            struct expect_entry *entry = &expect->entries[expect->count++];
            entry->name = strsep(&cursor, "\n");
            HASH_ADD_KEYPTR(hh, by_name, entry->name, strlen(entry->name), entry);
        }
        expect->by_name = by_name;
    }
    name_list_parser_free(&parser);
    return is_valid;
}

bool expect_list_allows(const struct expect_list *expect, const char *name)
{
    struct expect_entry *entry;
    HASH_FIND_STR(expect->by_name, name, entry);
    return entry || !expect->count;
}

void expect_list_free(struct expect_list *expect)
{
    HASH_CLEAR(hh, expect->by_name);
    shared_buffer_unref(expect->lines);
    free(expect->entries);
    free(expect->storage);
    *expect = (struct expect_list){};
}
