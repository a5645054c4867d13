/* Names: as znodes, as file names, and escaped for a terminal. */
#include "recipes/job/format/item.h"
#include "tests/fuzz/fuzz.h"
#include "tests/sim/model/tree.h"

static void check_znode(const char *name)
{
    AUTO_FREE char *znode = encode_znode_name(name), *decoded = decode_znode_name(znode);
    CHECK(strcmp(decoded, name) == 0);
    CHECK(is_explained(validate_member_name(name)));
    AUTO_FREE char *canonical = decode_canonical_znode_name(znode, validate_name);
    CHECK(!canonical == !!validate_name(name).code);
    CHECK(!canonical || (is_valid_path(znode) && !strchr(znode, '/')));
}

/* No two znodes may show as one file. */
static void check_foreign_znode(const char *znode)
{
    AUTO_FREE char *name = decode_canonical_znode_name(znode, validate_member_name);
    AUTO_FREE char *reencoded = name ? encode_znode_name(name) : nullptr;
    CHECK(!name || strcmp(reencoded, znode) == 0);
}

static void check_item(struct item item)
{
    (void)file_name_hash(item.bytes);
    if (!item.length || item.length > ITEM_MAX_BYTES ||
        has_control_character(item.bytes, item.length))
        return;
    struct file_name file = item_file_name(item);
    CHECK(!validate_name(file.string).code && file_name_hash(file.string) == item_hash(item));
}

void fuzz(const struct byte_buffer *input)
{
    check_znode(input->bytes);
    check_foreign_znode(input->bytes);
    check_item((struct item){input->bytes, input->length});
    AUTO_BUFFER struct byte_buffer escaped = {};
    buffer_append_escaped(&escaped, input->bytes, input->length);
    CHECK(is_printable(buffer_get_string(&escaped), "") &&
          strlen(buffer_get_string(&escaped)) == escaped.length);
}
