#include "recipes/job/sync/membership_writes.h"

#include <string.h>

#include "recipes/job/format/znodes.h"
#include "recipes/job/state/cache.h"
#include "recipes/job/state/instances.h"
#include "recipes/job/state/local_assignment.h"
#include "recipes/job/sync/dispatch.h"

/* After this many conflicts, a name that no assignment has is corruption and not a race. */
constexpr unsigned MAX_NAME_CONFLICTS = 8;

struct assignment_change assignment_change_begin(struct job *job)
{
    if (!job->local.assignment)
        local_assignment_create(job);
    return (struct assignment_change){.assignment =
                                          assignment_copy(&job->local.assignment->assignment)};
}

void assignment_change_free(struct assignment_change *change)
{
    assignment_free(&change->assignment);
}

bool assignment_change_is_full(const struct assignment_change *change)
{
    return change->removed_count + change->added_count == MAX_NAMES_PER_MULTI;
}

void assignment_change_remove_ended(const struct job *job, struct assignment_change *change)
{
    const struct assignment *cached = &job->local.assignment->assignment;
    assert(change->assignment.entry_count == cached->entry_count);
    for (size_t i = cached->entry_count; i-- && !assignment_change_is_full(change);) {
        if (!instance_find_by_entry(job, &cached->entries[i])) {
            change->removed_names[change->removed_count++] = cached->entries[i].name;
            assignment_remove_entry(&change->assignment, i);
        }
    }
}

void assignment_change_add(struct assignment_change *change, const struct instance *instance)
{
    assert(!assignment_change_is_full(change));
    struct assignment_entry *entry =
        assignment_add_entry(&change->assignment, instance->name, instance->membership);
    entry->mode = instance->mode;
    entry->is_draining = instance->is_draining;
    change->added_names[change->added_count++] = instance->name;
}

/* Returns the pending instance whose name `create` is for, or nullptr. */
static struct instance *find_joining_instance(const struct job *job, const struct op *create)
{
    AUTO_FREE char *name = decode_znode_name(strrchr(create->path, '/') + 1);
    struct instance *instance = instance_find(job, name);
    return instance && instance->join_state == JOIN_PENDING ? instance : nullptr;
}

/* Reads the assignments, which either shows the name's owner or deletes an expired one. */
static void handle_name_conflict(struct instance *instance)
{
    struct job_cache *cache = &instance->job->cache;
    struct call *call = instance->join_call;
    if (++instance->name_conflict_count == MAX_NAME_CONFLICTS) {
        instance_end(instance, corrupt_job_error);
    } else if (call) {
        /* A job_start() does not get here, since the runtime retries its failed multi. */
        assert(!instance->start);
        instance->join_state = JOIN_VALIDATING;
        call_refresh_then(call, REFRESH_ASSIGNMENTS, call->continuation);
    } else {
        cache_entry_invalidate(&cache->assignment_listing_state);
        cache_entry_invalidate(&cache->registry_state);
    }
}

static void on_name_create_reply(struct job *job, struct op *op)
{
    struct instance *instance = find_joining_instance(job, op);
    if (op->result != STORE_NODE_EXISTS)
        require_success(job, op);
    else if (instance)
        handle_name_conflict(instance);
}

/* Mounts that join at the same time can exceed JOB_MAX_INSTANCES together, which the child count in
 * this reply shows. The excess joins then fail. Their creates directly precede `op`. */
static void on_names_update_reply(struct job *job, struct op *op)
{
    require_success(job, op);
    const struct op *create = op->prev;
    for (int32_t count = op->stat.child_count;
         count > JOB_MAX_INSTANCES && create->kind == OP_CREATE; count--, create = create->prev) {
        struct instance *instance = find_joining_instance(job, create);
        if (instance && instance->join_call)
            instance_end(instance, instance_limit_error);
    }
}

static void add_name_creates(struct job *job, struct batch *batch,
                             const struct assignment_change *change)
{
    const char *data_path = job->cache.data_path;
    for (size_t i = 0; i < change->added_count; i++) {
        AUTO_FREE char *znode = encode_znode_name(change->added_names[i]);
        ON_REPLY(batch_create(batch, 0, nullptr, "%s/" NAMES_ZNODE "/%s", data_path, znode),
                 on_name_create_reply);
    }
    ON_REPLY(batch_set(batch, ANY_VERSION, nullptr, "%s/" NAMES_ZNODE, data_path),
             on_names_update_reply);
}

void assignment_change_add_writes(struct job *job, struct batch *batch,
                                  const struct assignment_change *change)
{
    struct cached_assignment *cached = job->local.assignment;
    const char *data_path = job->cache.data_path;
    if (change->added_count)
        add_metadata_check(job, batch);
    if (!cached->exists) {
        /* So that it is read, which sets its watch. */
        cache_entry_mark_changed(job, &cached->state);
        ON_REPLY(
            batch_create(batch, 0, nullptr, "%s/" ASSIGNMENTS_ZNODE "/%s", data_path, cached->name),
            require_success);
        ON_REPLY(
            batch_create(batch, 0, nullptr, "%s/" REPORTS_ZNODE "/%s", data_path, cached->name),
            require_success);
    }
    if (change->assignment.entry_count) {
        add_assignment_update(job, batch, cached, &change->assignment);
    } else {
        add_assignment_delete(job, batch, cached);
        if (job_is_leader(job))
            add_leader_update(job, batch, 0);
    }
    for (size_t i = 0; i < change->removed_count; i++)
        add_name_delete(job, batch, change->removed_names[i]);
    if (change->added_count)
        add_name_creates(job, batch, change);
    if (change->added_count || change->removed_count)
        add_modification_time_update(job, batch);
}
