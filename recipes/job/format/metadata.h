/* The metadata: the record in a job's own znode. docs/job-format.md describes each key. */
#pragma once

#include <inttypes.h>

#include "recipes/base/buffer.h"
#include "recipes/base/error.h"

/* A stored item list is split into chunks of this size, but for the last. */
constexpr size_t CHUNK_BYTES = (size_t)512 * 1024;
constexpr size_t METADATA_MAX_COMMANDS = 64;

/* Identifies one attempt to store an item list. */
struct upload_id {
    uint64_t generation, session, sequence;
};

struct job_metadata {
    /* Distinguishes this job from others that had its name, and names its data znode. Never 0. */
    uint64_t id;
    uint64_t run;
    /* The current item list, and the total size of its chunks. Zero until a list is written. */
    struct upload_id list;
    uint64_t list_bytes;
    /* How many mark pages are stored. */
    uint64_t page_count;
    /* How often `reset` has deleted them all. */
    uint64_t reset_count;
    /* The commands that have made marks in this run, as far as they are known and fit. */
    uint64_t command_hashes[METADATA_MAX_COMMANDS];
    size_t command_count;
    /* The job counts as missing, and what is left of it is being deleted. */
    bool is_removed;
    /* Lines with keys that this version does not know; see fields_parse(). A copy of the struct
     * borrows them, and must not be freed. */
    struct byte_buffer unknown_lines;
};

#define AUTO_METADATA __attribute__((cleanup(metadata_free)))

void metadata_format(const struct job_metadata *metadata, struct byte_buffer *data);
/* Overwrites `metadata`, which needs metadata_free() whatever the result. */
struct error metadata_parse(struct job_metadata *metadata, const struct byte_buffer *data);
void metadata_free(struct job_metadata *metadata);
/* A removal marker is metadata with `is_removed`. It is shorter than any live job's metadata. */
void metadata_format_removal_marker(struct byte_buffer *data);
bool metadata_is_removal_marker(const struct byte_buffer *data);
/* Sets `run`, and clears the commands. */
void metadata_start_run(struct job_metadata *metadata, uint64_t run);
bool metadata_has_command(const struct job_metadata *metadata, uint64_t command_hash);

bool upload_ids_are_equal(struct upload_id left, struct upload_id right);
/* The printf format of a chunk's znode name: its upload id and its index. */
#define PRI_CHUNK "%" PRIx64 "-%016" PRIx64 "-%" PRIx64 "-%" PRIx64
#define CHUNK_ARGUMENTS(upload_id, index)                                                          \
    (upload_id).generation, (upload_id).session, (upload_id).sequence, (uint64_t)(index)
[[nodiscard]] bool chunk_name_parse(const char *name, struct upload_id *upload_id);
