/* Validation of the names that users choose, and their encoding for ZooKeeper and for terminals. */
#pragma once

#include "recipes/base/buffer.h"
#include "recipes/base/error.h"

enum {
    NAME_MAX_BYTES = 255,
    /* Members in a round, or holds on a gate. */
    MAX_MEMBER_COUNT = 10000,
    MAX_MEMBER_NAME_TOTAL_BYTES = 512 * 1024,
};

/* C0, DEL, and C1 as UTF-8. */
bool has_control_character(const char *bytes, size_t length);
/* For a barrier, gate, job, instance or host. */
struct error validate_name(const char *name);
/* For a member or a hold, which must also not hide a built-in file. */
struct error validate_member_name(const char *name);

/* The length of the valid UTF-8 sequence at `bytes`, or 0. */
size_t utf8_decode(const char *bytes, size_t length, uint32_t *code_point);
/* Percent-encodes only what ZooKeeper refuses in a name, so that other clients can use the same
 * name. The caller frees the result of each of these three functions. */
char *encode_znode_name(const char *name);
char *decode_znode_name(const char *znode);
/* nullptr unless a mount could have created the znode: `znode` is what encode_znode_name() gives
 * for a name that passes `validate`. */
char *decode_canonical_znode_name(const char *znode, struct error (*validate)(const char *name));
/* Appends untrusted text, with control characters and invalid UTF-8 as \xNN. */
void buffer_append_escaped(struct byte_buffer *buffer, const char *bytes, size_t length);
