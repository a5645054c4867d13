/* The records of format 1, as far as the migration needs them. Each function accepts any `data`,
 * and returns false if it is not a record of that type. A line that needs no conversion is copied,
 * even one with an unknown key, so a converted record is converted to itself. */
#pragma once

#include "recipes/base/buffer.h"

/* Appends the format 2 record to `output`, and sets `*id` to the barrier's id. */
[[nodiscard]] bool convert_barrier_record(const struct byte_buffer *data, uint64_t *id,
                                          struct byte_buffer *output);
/* Appends the format 2 record to `output`. `modified_zxid` is that of the gate's znode. Returns
 * false for empty `data` too, which is valid in both formats. */
[[nodiscard]] bool convert_gate_record(const struct byte_buffer *data, int64_t modified_zxid,
                                       struct byte_buffer *output);

/* A job's own record is the same in both formats. */
struct job_identity {
    uint64_t id;
    /* Its removal began and was interrupted. */
    bool is_removed;
};

[[nodiscard]] bool parse_job_identity(const struct byte_buffer *data, struct job_identity *job);
