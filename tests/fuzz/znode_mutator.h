/* Interprets a fuzzer's input as edits to the model's znodes, independently of their format. */
#pragma once

#include "tests/sim/model/tree.h"

enum {
    MAX_ZNODE_EDITS = 6
};

/* Edits the subtree at `root`. Returns true if an edit has denied all access to a znode.
 *
 * The input's first byte is skipped. Edits are separated by NULs. Each is a letter, a byte that
 * picks a znode, and then:
 *   s  two bytes for an offset and a length in its data, and the bytes to put there
 *   r  its new data
 *   c  the name of a child to create with the data of a sibling, if it has one
 *   d  nothing: deletes it, with its descendants
 *   f  nothing: gives it an ACL that allows nothing */
bool mutate_znodes(struct znode *root, const struct byte_buffer *input);
