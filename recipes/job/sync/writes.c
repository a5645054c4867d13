#include "recipes/job/sync/writes.h"

#include "recipes/job/format/znodes.h"
#include "recipes/job/sync/replies.h"
#include "recipes/runtime/mount_registry.h"

struct op *add_metadata_update(struct job *job, struct batch *batch,
                               const struct job_metadata *metadata)
{
    assert(job->cache.data_path && metadata->id == job->cache.metadata.id);
    AUTO_BUFFER struct byte_buffer data = {};
    metadata_format(metadata, &data);
    struct op *update =
        batch_set(batch, job->cache.metadata_state.version, &data, "%s", job->object.path);
    ON_REPLY(update, apply_metadata_reply);
    /* A new job of this name can have the same version, but not the same data znode. */
    ON_REPLY(batch_check(batch, ANY_VERSION, "%s", job->cache.data_path), require_success);
    return update;
}

struct op *add_assignment_update(struct job *job, struct batch *batch,
                                 const struct cached_assignment *cached,
                                 const struct assignment *assignment)
{
    AUTO_BUFFER struct byte_buffer data = {};
    assignment_format(assignment, &data);
    struct op *update =
        batch_set(batch, cached->state.version, &data, "%s/" ASSIGNMENTS_ZNODE "/%s",
                  job->cache.data_path, cached->name);
    ON_REPLY(update, apply_assignment_reply);
    return update;
}

struct op *add_page_update(struct job *job, struct batch *batch, uint32_t index,
                           const struct mark_page *page)
{
    assert(index < job->cache.page_count);
    AUTO_BUFFER struct byte_buffer data = {};
    mark_page_format(page, &data);
    struct op *update = batch_set(batch, job->cache.pages[index].state.version, &data,
                                  "%s/" MARKS_ZNODE "/%" PRIu32, job->cache.data_path, index);
    ON_REPLY(update, apply_page_reply);
    return update;
}

void add_leader_update(struct job *job, struct batch *batch, uint64_t session)
{
    AUTO_BUFFER struct byte_buffer data = {};
    if (session)
        buffer_printf(&data, PRI_SESSION, session);
    ON_REPLY(batch_set(batch, job->cache.leader_state.version, &data, "%s/" LEADER_ZNODE,
                       job->cache.data_path),
             apply_leader_reply);
}

void add_modification_time_update(const struct job *job, struct batch *batch)
{
    batch_set(batch, ANY_VERSION, nullptr, "%s", job->cache.data_path);
}

struct op *add_metadata_check(struct job *job, struct batch *batch)
{
    struct op *check =
        batch_check(batch, job->cache.metadata_state.version, "%s", job->object.path);
    ON_REPLY(check, apply_metadata_reply);
    return check;
}

struct op *add_leader_check(struct job *job, struct batch *batch)
{
    struct op *check = batch_check(batch, job->cache.leader_state.version, "%s/" LEADER_ZNODE,
                                   job->cache.data_path);
    ON_REPLY(check, apply_leader_reply);
    return check;
}

void add_no_join_check(const struct job *job, struct batch *batch)
{
    batch_check(batch, job->cache.instance_count_state.version, "%s/" NAMES_ZNODE,
                job->cache.data_path);
}

void add_name_delete(struct job *job, struct batch *batch, const char *instance_name)
{
    AUTO_FREE char *znode = encode_znode_name(instance_name);
    ON_REPLY(batch_delete(batch, ANY_VERSION, "%s/" NAMES_ZNODE "/%s", job->cache.data_path, znode),
             require_success);
}

void add_assignment_delete(struct job *job, struct batch *batch,
                           const struct cached_assignment *cached)
{
    const char *data_path = job->cache.data_path;
    struct op *deletion = batch_delete(batch, cached->state.version, "%s/" ASSIGNMENTS_ZNODE "/%s",
                                       data_path, cached->name);
    batch_start_multi_at(deletion);
    ON_REPLY(deletion, apply_assignment_reply);
    ON_REPLY(batch_delete(batch, ANY_VERSION, "%s/" REPORTS_ZNODE "/%s", data_path, cached->name),
             require_success);
}

void add_page_deletes(const struct job *job, struct batch *batch, uint64_t first_index)
{
    for (uint64_t index = first_index; index < job->cache.metadata.page_count; index++)
        batch_delete(batch, ANY_VERSION, "%s/" MARKS_ZNODE "/%" PRIu64, job->cache.data_path,
                     index);
}

void pad_record(struct byte_buffer *data, size_t length)
{
    while (data->length < length)
        buffer_append_string(data, "\n");
}
