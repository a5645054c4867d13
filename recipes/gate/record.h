/* The data of a gate's znode and of a hold's; see docs/format.md. Other clients, such as Curator,
 * leave the gate's data empty and put anything in a hold's. */
#pragma once

#include "recipes/base/buffer.h"
#include "recipes/base/error.h"

/* Both structs start zeroed. A parser frees what its record held. To write a changed record, format
 * a shallow copy. */

struct gate_record {
    /* The latest `children_zxid` at which a mount found the gate empty and added a hold, or 0. */
    int64_t last_open_zxid;
    struct byte_buffer unknown_lines;
};

struct error gate_record_parse(struct gate_record *record, const struct byte_buffer *data);
void gate_record_format(const struct gate_record *record, struct byte_buffer *data);
void gate_record_free(struct gate_record *record);

struct hold_record {
    /* Escaped for a terminal. nullptr for another client's hold, whose other fields are then zero.
     */
    char *host;
    /* The session that has locked the hold, or 0. */
    uint64_t owner;
    bool is_abandoned;
    /* The record has a `requires` line: the hold shuts the gate, and cannot be locked. */
    bool is_unsupported;
    /* The random id of the call that created the hold, or 0. */
    uint64_t creation_id;
    struct byte_buffer unknown_lines;
};

/* Cannot fail: data that does not begin with a `host` line is another client's. */
void hold_record_parse(struct hold_record *record, const struct byte_buffer *data);
/* `record->host` must be set. */
void hold_record_format(const struct hold_record *record, struct byte_buffer *data);
void hold_record_free(struct hold_record *record);
