/* A job as one mount knows it: its structs, their lookups, and the setters of its dirty flags.
 *
 * `cache` is a copy of the job's znodes, each of which is watched and read again by itself. After
 * each reply the mount updates its own instances (`local`) from the cache. In each scheduler pass
 * it writes whatever the cache and the dirty flags show to be due. Nothing depends on having seen a
 * particular watch event. */
#pragma once

#include "recipes/job/format/assignment.h"
#include "recipes/job/format/mark_page.h"
#include "recipes/job/format/metadata.h"
#include "recipes/job/format/report.h"
#include "recipes/runtime/call.h"
#include "recipes/runtime/lease.h"

/* The parts of the cache that a refresh can require, in addition to the metadata. */
constexpr unsigned REFRESH_LIST = REFRESH_FIRST_RECIPE_FLAG;
/* Every assignment, after those of expired mounts have been deleted. */
constexpr unsigned REFRESH_ASSIGNMENTS = REFRESH_FIRST_RECIPE_FLAG << 1;
constexpr unsigned REFRESH_MARKS = REFRESH_FIRST_RECIPE_FLAG << 2;
constexpr unsigned REFRESH_REPORTS = REFRESH_FIRST_RECIPE_FLAG << 3;
/* These two are not watched, so each refresh reads them again. */
constexpr unsigned REFRESH_INSTANCE_COUNT = REFRESH_FIRST_RECIPE_FLAG << 4;
constexpr unsigned REFRESH_CHUNKS = REFRESH_FIRST_RECIPE_FLAG << 5;
/* What local instances need: the list, their assignment, their mark pages and the leader. */
constexpr unsigned REFRESH_LOCAL = REFRESH_FIRST_RECIPE_FLAG << 6;
/* What determines the owner of each pending item. */
constexpr unsigned REFRESH_OWNERS = REFRESH_LIST | REFRESH_ASSIGNMENTS | REFRESH_MARKS;
/* With any of these, a refresh also deletes unreferenced chunks. */
constexpr unsigned REFRESH_WITH_GC =
    REFRESH_LIST | REFRESH_ASSIGNMENTS | REFRESH_LOCAL | REFRESH_CHUNKS;

/* How long a report waits after a grant, and after a claim or a release. */
constexpr int64_t GRANT_REPORT_DELAY_MS = 20;
constexpr int64_t CLAIM_REPORT_DELAY_MS = 500;

/* Special values of `invalidated_at`. Every `batch_sequence` is greater than both. */
constexpr uint64_t CACHE_VALID = 0;
constexpr uint64_t CACHE_INVALID = 1;

/* The validity and the version of one cached znode. */
struct cache_entry {
    /* CACHE_VALID from the moment that a read is sent; CACHE_INVALID if the cached value must not
     * be used; otherwise the `batch_sequence` at which its watch fired. */
    uint64_t invalidated_at;
    /* The `batch_sequence` of its latest read. */
    uint64_t read_sequence;
    int64_t zxid;
    int32_t version;
    size_t data_length;
};

/* One mount's assignment and report. */
struct cached_assignment {
    struct cache_entry state, report_state;
    struct assignment assignment;
    struct status_report report;
    uint64_t session;
    /* False until the znode has been read or written. */
    bool exists;
    /* No mount uses it any longer, so it is garbage. */
    bool is_dead;
    /* Only set while a listing of the assignments is applied. */
    bool is_listed;
    /* When this mount, as the leader, last wrote directives to it. */
    int64_t directed_ms;
    UT_hash_handle hh;
    /* Of its znode. */
    char name[];
};

struct cached_page {
    struct cache_entry state;
    /* nullptr until it has been read. */
    struct mark_page *page;
    /* Over the page's listed items: the marks of the current run; the lowest run among their latest
     * marks, which is 0 if one has none; and whether any latest mark is a failure. */
    uint32_t finished_count, failed_count;
    uint64_t oldest_run;
    bool has_failure;
    /* How many of its slots this mount owns. */
    uint32_t shard_count;
    /* A slot was assigned after the page was read, so its previous owner's mark may be missing. */
    bool is_possibly_stale;
    /* One of its shards may be due a grant or a revocation. */
    bool needs_grant_update;
};

/* A child of LIST_ZNODE. */
struct chunk {
    char *name;
    struct upload_id upload_id;
    /* The session that uploaded it has expired. */
    bool is_orphaned;
    struct chunk *next;
};

struct job_cache {
    /* A logical clock, which advances with each batch that the job builds; and its value when the
     * latest refresh began. */
    uint64_t batch_sequence, refresh_sequence;
    /* When the latest refresh completed. */
    int64_t refreshed_ms;
    /* The greatest zxid that was read, and so the next fencing token. */
    int64_t newest_zxid;
    /* From sending a batch until its reply has been applied. */
    bool is_updating;
    /* A reply showed a missing or invalid znode. That is corruption unless the metadata changed. */
    bool is_possibly_corrupt;

    struct cache_entry metadata_state, instance_count_state, assignment_listing_state, leader_state,
        chunks_state, registry_state;
    struct job_metadata metadata;
    /* The data znode; nullptr while the job is not known to exist. */
    char *data_path;
    /* nullptr only before the first refresh. */
    struct item_list *list;
    /* The chunks read so far of the list that `metadata` names, while that is newer than `list`. */
    struct byte_buffer download;
    /* A hash table by name. It includes the local assignment. */
    struct cached_assignment *assignments;
    /* They cover every slot of `list`, and are not all stored; see `metadata.page_count`. */
    struct cached_page *pages;
    uint32_t page_count;
    /* A bitmap by slot of the listed items that have no mark for the current run. */
    uint64_t *pending;
    /* The number of children of NAMES_ZNODE, which includes those of expired mounts. */
    uint32_t instance_count;
    /* 0 if there is no live leader. */
    uint64_t leader_session;
    struct chunk *chunks;
};

/* This mount's state for one slot. */
struct shard {
    /* nullptr unless a local instance owns the slot. */
    struct instance *instance;
    struct claim *claim;
    /* The fencing token of the latest grant, or 0. */
    uint64_t token;
    bool is_granted;
    /* The slot is removed from the local assignment as soon as it has no claim. */
    bool is_revoking;
};

/* A worker's lock on a shard. It exists from flock to release, whatever happens to the shard. */
struct claim {
    uint64_t id, grant_token, run;
    /* nullptr once the instance has ended. */
    struct instance *instance;
    /* NO_SLOT for a tombstone, and once the local assignment no longer has the slot. */
    uint32_t slot;
    /* Its item was removed from the list. The assignment stores the item's hash instead. */
    bool is_tombstone;
    /* Its `lost` event has been emitted, so it permits no mark and no checkpoint. */
    bool is_lost;
    struct shared_buffer *item;
    UT_hash_handle hh;
    char file_name[];
};

enum join_state {
    /* Its join is checking that the job exists and admits it. */
    JOIN_VALIDATING,
    /* It needs an assignment entry: its first if `join_call` is set, and else a replacement. */
    JOIN_PENDING,
    /* The stored local assignment has its entry. */
    JOIN_REGISTERED,
};

/* An instance on this mount. */
struct instance {
    struct job *job;
    /* Distinguishes it from this mount's other instances of the same name. */
    uint64_t membership;
    enum join_state join_state;
    /* The job_join() or job_start() that created it, until that completes. */
    struct call *join_call;
    /* Of a job_start(), until that completes. */
    struct pending_start *start;
    enum job_mode mode;
    uint64_t command_hash;
    /* Consecutive attempts to create its name that found the name in use. */
    unsigned name_conflict_count;
    bool is_locked, is_draining;
    /* It drains, and ends when its last claim is released. */
    bool is_leaving;

    struct slot_set owned_slots;
    /* Granted shards without a claim; shards with `is_revoking`; and claims of any kind. */
    uint32_t unclaimed_count, revoking_count, claim_count;

    /* See work_stealing.h. */
    bool is_backing_off;
    unsigned steal_count;
    int64_t granted_ms, backoff_until_ms;
    /* The run of its latest claim, or 0. */
    uint64_t claimed_run;

    struct job_events *streams;
    /* A cache of its line of the report's `token_lines`; empty when out of date. */
    struct byte_buffer token_line;
    UT_hash_handle hh;
    char name[];
};

/* This mount's instances, and what they own. */
struct job_local {
    /* The session to which `assignment` belongs. */
    uint64_t session;
    struct lease_listener lease_listener;
    /* Both as of the lease's latest notification. */
    bool has_lease;
    int64_t lease_deadline_ms;

    /* Hash tables, by instance name and by file name. */
    struct instance *instances;
    struct claim *claims;
    /* This mount's element of `cache.assignments`, and the shards by slot. Both nullptr, or
     * neither.
     */
    struct cached_assignment *assignment;
    struct shard *shards;

    /* The cached `assignment` has changes that the instances have not received. */
    bool has_unapplied_assignment;
    /* The instances may have changes that `assignment` lacks; see job_mark_assignment_dirty(). */
    bool is_assignment_dirty;
    /* When the assignment becomes dirty because a work-stealing delay ends, or 0. */
    int64_t assignment_due_ms;
    /* An instance has lost its entry, with an earlier session for example, and needs another. */
    bool has_rejoining_instances;
    /* Some grant waits for a read; or for a write, which provides a greater token. */
    bool has_delayed_grants, needs_new_zxid;
    /* When the report is due, or 0; and the rate limit on reports. */
    int64_t report_due_ms, report_not_before_ms;

    /* Every open event stream, and the sum of their queued events. */
    struct job_events *streams;
    size_t queued_event_count;
};

/* This mount's state as the leader. */
struct job_leader {
    /* 0, or a plan is due once the cache has every change up to this `batch_sequence`. */
    uint64_t plan_sequence;
    /* When the latest plan was made; and when to request another, or 0. */
    int64_t planned_ms, plan_due_ms;
};

/* Garbage collection that is due even if no call needs it; see sync/gc.h. */
struct job_gc {
    /* An upload of this mount has left chunks; see job_request_chunk_gc(). */
    bool needs_chunk_gc;
    /* A mount has expired since the chunks were listed. */
    bool may_have_orphaned_chunks;
    /* An error, such as an ACL's, may have kept this mount from deleting its own assignment. */
    bool needs_assignment_gc;
};

/* See sync/write_retry.h. */
struct job_write_retry {
    /* Of enum write_kind: those that are suspended, and the one in the latest batch. */
    unsigned suspended_kinds, sent_kind;
    /* The number of local instances at the latest write of the local assignment. */
    unsigned sent_instance_count;
    int64_t pad_until_ms;
};

struct job {
    struct object object;
    struct job_cache cache;
    struct job_local local;
    struct job_leader leader;
    struct job_gc gc;
    struct job_write_retry write_retry;

    /* Every open upload; see uploads.h. */
    struct upload *uploads;
    /* The deletion of a removed job of this name, or nullptr; see ops/cleanup.h. */
    struct job_cleanup *cleanup;
    /* See ops/cached_lookup.h and ops/retry.h. */
    int64_t cached_lookup_until_ms, skip_retry_until_ms;

    /* Queues of calls. `done_waiters` is in ascending order of runs. */
    struct call *ready_waiters, *done_waiters, *lock_waiters, *claim_waiters;
    /* Calls that wait for a write: of a mark page, or of the local assignment. */
    struct call *pending_marks, *pending_leaves;
    /* Calls whose upload waits for another upload of this mount. */
    struct call *queued_uploads;
};

extern const struct error corrupt_job_error, instance_limit_error;

static inline struct job *job_from_object(const struct object *object)
{
    return CONTAINER_OF((struct object *)object, struct job, object);
}

static inline struct job *job_from_call(const struct call *call)
{
    return job_from_object(call->object);
}

int64_t job_get_time_ms(const struct job *job);
bool job_is_leader(const struct job *job);
/* Whether this mount has an assignment whose znode is known to exist. */
bool job_has_stored_assignment(const struct job *job);
/* Whether the mount's lease is valid at this instant; `local.has_lease` can lag behind it. */
bool job_is_lease_valid(const struct job *job);

/* Lookups of local state. Each returns nullptr if there is no match. */
struct instance *instance_find(const struct job *job, const char *name);
/* Only an instance whose join has succeeded. */
struct instance *instance_find_joined(const struct job *job, const char *name);
struct instance *instance_find_by_membership(const struct job *job, uint64_t membership);
/* `entry` is in the local assignment. nullptr means that its instance has ended. */
struct instance *instance_find_by_entry(const struct job *job,
                                        const struct assignment_entry *entry);
struct claim *claim_find(const struct job *job, const char *file_name);

/* Each of these records that some work is due, and schedules the pass that does it. */

/* The local assignment is rebuilt from the instances, and written if it then differs. */
void job_mark_assignment_dirty(struct job *job);
/* The same, since `has_idle_worker` may have changed for any local instance. */
void job_update_idle_workers(struct job *job);
/* The instance has claimed or released a shard, or has a new event stream. Ends its backoff. */
void instance_record_worker_activity(struct instance *instance);
/* The report is written after `delay_ms` at the latest, subject to its rate limit. */
void job_schedule_report(struct job *job, int64_t delay_ms);
/* If this mount is the leader, it plans again: at once, or after an interval that batches marks. */
void job_request_plan(struct job *job);
void job_request_delayed_plan(struct job *job);
/* The chunks are listed again, and the unreferenced ones deleted. */
void job_request_chunk_gc(struct job *job);
