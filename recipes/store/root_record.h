/* The root record: the data of the root znode, which gives the format of the tree below it. */
#pragma once

#include "recipes/store/batch.h"

constexpr uint64_t FORMAT_VERSION = 2;

enum root_state {
    /* No data: another client created the znode, typically as the parent of another. */
    ROOT_EMPTY,
    ROOT_FORMAT_1,
    /* `format 2` and `migrating_from 1`: each object may be in either format. */
    ROOT_MIGRATING,
    ROOT_CURRENT,
    /* A `format` above FORMAT_VERSION, or a `requires` line. */
    ROOT_UNSUPPORTED,
    /* Data that coordfs did not write. */
    ROOT_FOREIGN,
};

struct root_record {
    enum root_state state;
    /* The value of `format`; 0 for ROOT_EMPTY and ROOT_FOREIGN. */
    uint64_t format;
    struct byte_buffer unknown_lines;
};

#define AUTO_ROOT_RECORD __attribute__((cleanup(root_record_free)))

/* Accepts any `data`. The caller frees the result with root_record_free(). */
[[nodiscard]] struct root_record root_record_parse(const struct byte_buffer *data);
void root_record_free(struct root_record *record);
/* Appends the record's text to `data`. Its `state` must be ROOT_MIGRATING or ROOT_CURRENT. */
void root_record_format(const struct root_record *record, struct byte_buffer *data);
/* For ROOT_UNSUPPORTED and ROOT_FOREIGN, returns an errno and sets `*message`, which names
 * `root_path` and which the caller frees. Returns 0 for any other state. */
[[nodiscard]] int root_record_validate(const struct root_record *record, const char *root_path,
                                       char **message);

/* The znode under which coordfs 0.1.0 registers its mounts. */
#define FORMAT_1_REGISTRY_PATH "mounts"

/* Adds the creation of FORMAT_1_REGISTRY_PATH without the CREATE permission. It must share a multi
 * with every write that first gives a root `format 2`: coordfs 0.1.0 checks the root record and
 * registers in separate requests, so only this znode stops a mount that is between the two. */
void root_add_format_1_lockout(struct batch *batch);
