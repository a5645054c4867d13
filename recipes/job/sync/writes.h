/* Builders that add writes of a job's znodes to a batch. Each update, check or deletion of a cached
 * znode is conditional on its cached version, and has the handler that applies its result. A
 * builder returns its first op. The job's data path must be known. */
#pragma once

#include "recipes/job/state/state.h"

/* The most instance names that one multi creates and deletes. That many of the longest paths still
 * fit beside the largest assignment. */
constexpr int MAX_NAMES_PER_MULTI = 64;

struct op *add_metadata_update(struct job *job, struct batch *batch,
                               const struct job_metadata *metadata);
struct op *add_assignment_update(struct job *job, struct batch *batch,
                                 const struct cached_assignment *cached,
                                 const struct assignment *assignment);
struct op *add_page_update(struct job *job, struct batch *batch, uint32_t index,
                           const struct mark_page *page);
/* A `session` of 0 leaves the job without a leader. */
void add_leader_update(struct job *job, struct batch *batch, uint64_t session);
/* Updates the job's modification time, for a multi that does not write the metadata. */
void add_modification_time_update(const struct job *job, struct batch *batch);

struct op *add_metadata_check(struct job *job, struct batch *batch);
struct op *add_leader_check(struct job *job, struct batch *batch);
/* Fails the multi if an instance has joined since the latest REFRESH_INSTANCE_COUNT. */
void add_no_join_check(const struct job *job, struct batch *batch);

void add_name_delete(struct job *job, struct batch *batch, const char *instance_name);
/* Begins a new multi, which deletes the assignment and its report. */
void add_assignment_delete(struct job *job, struct batch *batch,
                           const struct cached_assignment *cached);
/* Deletes the stored mark pages from `first_index` up. The multi must also update `page_count`. */
void add_page_deletes(const struct job *job, struct batch *batch, uint64_t first_index);

/* Appends blank lines, which every record's parser skips, until `data` has `length` bytes. */
void pad_record(struct byte_buffer *data, size_t length);
