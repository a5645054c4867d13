#include "recipes/store/migration/lockout.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "recipes/base/fields.h"
#include "recipes/base/names.h"

constexpr size_t MAX_DISPLAYED_HOST_COUNT = 20;

static void on_lockout_reply(struct batch *batch)
{
    struct migration *migration = batch->context;
    const struct op *failed_op = batch->failed_op;
    if (!failed_op)
        migration->commit_count++;
    if (!failed_op || migration_fail_if_rejected(migration, failed_op)) {
        migration->lockout_conflict_count = 0;
    } else if (++migration->lockout_conflict_count == MAX_CONFLICT_COUNT) {
        migration->lockout_conflict_count = 0;
        migration_fail_on_conflicts(migration, failed_op);
    }
    migration_complete_step(migration);
}

/* `entry_reads` is the first of the reads of the registry's children, or nullptr. None of them may
 * be ephemeral. A persistent one is no mount: a tool has copied it from another tree. */
static void write_lockout(struct migration *migration, bool has_registry,
                          const struct op *entry_reads)
{
    AUTO_BUFFER struct byte_buffer data = {};
    struct root_record record = migration->root;
    record.state = ROOT_MIGRATING;
    root_record_format(&record, &data);

    struct batch *batch = batch_new();
    batch_set(batch, migration->root_version, &data, "%s", "");
    for (const struct op *read = entry_reads; read; read = read->next)
        if (read->result == STORE_OK)
            batch_delete(batch, read->stat.version, "%s", read->path);
    if (has_registry)
        batch_delete(batch, ANY_VERSION, FORMAT_1_REGISTRY_PATH);
    root_add_format_1_lockout(batch);
    migration_send(migration, batch, on_lockout_reply, migration);
}

static int compare_by_name(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

/* Sorts `hosts`, and returns the distinct ones as a list for a message, for the caller to free. */
static char *format_hosts(char **hosts, size_t host_count)
{
    qsort(hosts, host_count, sizeof *hosts, compare_by_name);
    struct byte_buffer list = {};
    size_t distinct_count = 0;
    for (size_t i = 0; i < host_count; i++) {
        if (i && strcmp(hosts[i], hosts[i - 1]) == 0)
            continue;
        if (distinct_count++ >= MAX_DISPLAYED_HOST_COUNT)
            continue;
        buffer_append_string(&list, i ? ", " : "");
        buffer_append_escaped(&list, hosts[i], strnlen(hosts[i], NAME_MAX_BYTES));
    }
    if (distinct_count > MAX_DISPLAYED_HOST_COUNT)
        buffer_printf(&list, " and %zu more", distinct_count - MAX_DISPLAYED_HOST_COUNT);
    return buffer_detach(&list);
}

static void on_entries_reply(struct batch *batch)
{
    struct migration *migration = batch->context;
    AUTO_FREE char **hosts = nullptr;
    size_t host_count = 0;
    for (const struct op *read = batch->ops; read; read = read->next) {
        if (migration_fail_if_rejected(migration, read))
            break;
        if (read->result == STORE_OK && read->stat.ephemeral_owner) {
            hosts = array_grow(hosts, host_count, sizeof *hosts);
            hosts[host_count++] = (char *)buffer_get_string(&read->data);
        }
    }
    if (host_count) {
        AUTO_FREE char *host_list = format_hosts(hosts, host_count);
        migration_fail(migration,
                       "coordfs 0.1.0 has it mounted on %s; unmount it there, or wait for the "
                       "session of a stopped mount to expire",
                       host_list);
    }
    if (migration->failure)
        migration_complete_step(migration);
    else
        write_lockout(migration, true, batch->ops);
}

/* Format 1's registry has no data, and each child is named after a session id. */
static bool is_foreign_registry(const struct op *read, const struct op *listing)
{
    uint64_t session_id;
    for (int32_t i = 0; i < listing->stat.child_count; i++)
        if (strlen(listing->children[i]) != 2 * sizeof session_id ||
            !parse_hex(listing->children[i], &session_id))
            return true;
    return read->data.length > 0;
}

static void on_registry_listing_reply(struct batch *batch)
{
    struct migration *migration = batch->context;
    const struct op *listing = batch_get_last_op(batch, OP_LIST);
    if (!migration_fail_if_rejected(migration, listing) && is_foreign_registry(batch->ops, listing))
        migration_fail(migration, "its znode " FORMAT_1_REGISTRY_PATH " holds another "
                                  "application's data; mount a root that only coordfs uses");
    if (migration->failure) {
        migration_complete_step(migration);
        return;
    }
    if (!listing->stat.child_count) {
        write_lockout(migration, listing->result == STORE_OK, nullptr);
        return;
    }
    struct batch *entry_reads = batch_new();
    for (int32_t i = 0; i < listing->stat.child_count; i++)
        batch_get(entry_reads, 0, FORMAT_1_REGISTRY_PATH "/%s", listing->children[i]);
    migration_send(migration, entry_reads, on_entries_reply, migration);
}

void lockout_start(struct migration *migration)
{
    assert(migration->root.state == ROOT_FORMAT_1 || migration->root.state == ROOT_EMPTY);
    struct batch *batch = batch_new();
    batch_get(batch, 0, FORMAT_1_REGISTRY_PATH);
    batch_list(batch, 0, FORMAT_1_REGISTRY_PATH);
    migration_send(migration, batch, on_registry_listing_reply, migration);
}
