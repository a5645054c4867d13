#include "recipes/barrier/status.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "recipes/barrier/state.h"
#include "recipes/base/names.h"
#include "recipes/runtime/mount_registry.h"

static void return_size(struct call *call)
{
    uint64_t size = barrier_from_call(call)->record.size;
    struct byte_buffer line = {};
    if (size)
        buffer_printf(&line, "%" PRIu64 "\n", size);
    call_return_output(call, &line);
}

void barrier_read_size(struct call *call)
{
    call_refresh_then(call, REFRESH_REQUIRE_EXISTS, return_size);
}

static void return_expect(struct call *call)
{
    struct shared_buffer *lines = barrier_from_call(call)->expect.lines;
    if (lines)
        call_return_shared_output(call, lines);
    else
        call_succeed(call);
}

void barrier_read_expect(struct call *call)
{
    call_refresh_then(call, REFRESH_REQUIRE_EXISTS, return_expect);
}

static const char *get_host(const struct barrier *barrier, const struct member_entry *entry)
{
    const char *host = mount_registry_get_host(barrier->object.runtime->registry, entry->session);
    return host && *host ? host : "-";
}

static int compare_by_name(const void *left, const void *right)
{
    return strverscmp((*(const struct member_entry *const *)left)->name,
                      (*(const struct member_entry *const *)right)->name);
}

static void append_member_lines(const struct barrier *barrier, struct byte_buffer *status)
{
    static const char *const unfinished_state_names[] = {
        [ROUND_OPEN] = "joined", [ROUND_RUNNING] = "running", [ROUND_BROKEN] = "unfinished"};
    const struct member_list *member_list = &barrier->member_list;
    AUTO_FREE const struct member_entry **entries = xcalloc(member_list->count, sizeof *entries);
    size_t count = 0;
    for (size_t i = 0; i < member_list->count; i++)
        if (barrier_is_entry_member(barrier, &member_list->entries[i]))
            entries[count++] = &member_list->entries[i];
    qsort(entries, count, sizeof *entries, compare_by_name);
    for (size_t i = 0; i < count; i++)
        buffer_printf(status, "member %s\t%s\t%s\n", entries[i]->name,
                      entries[i]->ticket ? unfinished_state_names[barrier->record.state]
                                         : "finished",
                      get_host(barrier, entries[i]));
}

static void return_status(struct call *call)
{
    static const char *const phase_names[] = {
        [PHASE_IDLE] = "idle", [PHASE_GATHERING] = "gathering", [PHASE_RUNNING] = "running",
        [PHASE_DONE] = "done", [PHASE_BROKEN] = "broken",
    };
    const struct barrier *barrier = barrier_from_call(call);
    const struct record *record = &barrier->record;
    enum barrier_phase phase = barrier_get_phase(barrier);
    int64_t since_ms = barrier->record_stat.modified_ms;
    if (phase == PHASE_GATHERING && barrier->cache.first_arrival_ms)
        since_ms = barrier->cache.first_arrival_ms;

    struct byte_buffer status = {};
    buffer_printf(&status, "kind barrier\nphase %s\nround %" PRIu64 "\nsize %" PRIu64 "\n",
                  phase_names[phase], record->round + (phase == PHASE_GATHERING), record->size);
    buffer_printf(&status, "since %" PRId64 "\n", since_ms);
    append_member_lines(barrier, &status);
    for (size_t i = 0; record->state != ROUND_RUNNING && i < barrier->expect.count; i++)
        if (!barrier_get_member_entry(barrier, barrier->expect.entries[i].name))
            buffer_printf(&status, "missing %s\n", barrier->expect.entries[i].name);
    for (const struct member *member = barrier->stale_members; member; member = member->next_stale)
        buffer_printf(&status, "stale %s\n", member->name);
    if (record->reason)
        buffer_printf(&status, "reason %s\n", record->reason);
    call_return_output(call, &status);
}

void barrier_read_status(struct call *call)
{
    call_refresh_then(call, REFRESH_DETAILS | REFRESH_REQUIRE_EXISTS, return_status);
}

struct round_report {
    /* The lines before `leader_host`, since the record may change while the host is read. */
    struct byte_buffer lines;
};

static struct byte_buffer *get_round_lines(const struct call *call)
{
    return &CALL_STATE(call, struct round_report)->lines;
}

static void free_round_lines(struct call *call)
{
    buffer_free(get_round_lines(call));
}

static void return_round_with_host(struct call *call, const char *host, size_t host_length)
{
    struct byte_buffer *lines = get_round_lines(call);
    buffer_append_string(lines, "leader_host ");
    buffer_append_escaped(lines, host, host_length);
    buffer_append_string(lines, "\n");
    call_return_output(call, lines);
}

static call_fn return_round;

static void on_leader_host_reply(struct call *call, struct batch *batch)
{
    const struct op *host = batch_get_last_op(batch, OP_GET);
    call->on_cancel = nullptr;
    if (batch->is_connection_lost) {
        free_round_lines(call);
        call_refresh_then(call, REFRESH_REQUIRE_EXISTS, return_round);
    } else {
        /* The host of a mount that has expired is unknown, and shown as empty. */
        return_round_with_host(call, host->data.bytes,
                               host->result == STORE_OK ? host->data.length : 0);
    }
}

static void return_round(struct call *call)
{
    const struct record *record = &barrier_from_call(call)->record;
    const struct runtime *runtime = call->object->runtime;
    struct byte_buffer *lines = get_round_lines(call);
    uint64_t size = record->round_size ? record->round_size : record->roster_count;
    buffer_printf(lines, "round %" PRIu64 "\nsize %" PRIu64 "\n",
                  record->round - record->unstarted_rounds, size ? size : record->size);
    if (!record->roster_count) {
        call_return_output(call, lines);
        return;
    }
    const struct roster_entry *leader = &record->roster[0];
    buffer_printf(lines, "leader %s\n", leader->name);
    const char *host = leader->session == runtime->session
                           ? runtime->host
                           : mount_registry_get_host(runtime->registry, leader->session);
    if (host) {
        return_round_with_host(call, host, strlen(host));
        return;
    }
    struct batch *batch = batch_new();
    batch_get(batch, 0, MOUNT_REGISTRY_PATH "/" PRI_SESSION, leader->session);
    call->on_cancel = free_round_lines;
    call_send_batch(call, batch, on_leader_host_reply);
}

void barrier_read_round(struct call *call)
{
    /* No later round can start while a local member is unfinished. */
    if (!barrier_from_call(call)->counts.unfinished)
        call_refresh_then(call, REFRESH_REQUIRE_EXISTS, return_round);
    else if (!call_fail_if_unavailable(call))
        return_round(call);
}

static void return_host(struct call *call, const char *host)
{
    struct byte_buffer line = {};
    buffer_append_line(&line, host);
    call_return_output(call, &line);
}

static void return_remote_member(struct call *call)
{
    const struct barrier *barrier = barrier_from_call(call);
    const struct member_entry *entry = barrier_get_member_entry(barrier, call->entry_name);
    if (entry)
        return_host(call, get_host(barrier, entry));
    else
        call_complete(call, ENOENT);
}

void barrier_read_member(struct call *call)
{
    if (barrier_get_present_member(call))
        return_host(call, call->object->runtime->host);
    else
        call_refresh_then(call, REFRESH_DETAILS | REFRESH_REQUIRE_EXISTS, return_remote_member);
}

/* Lists the members of `member_list` from `first_index` on. */
static void return_listing(struct call *call, size_t first_index)
{
    const struct barrier *barrier = barrier_from_call(call);
    const struct member_list *member_list = &barrier->member_list;
    if (call->object->error.code != EBADMSG && call_fail_if_unavailable(call))
        return;
    struct byte_buffer listing = {};
    for (size_t i = first_index; i < member_list->count; i++)
        if (barrier_is_entry_member(barrier, &member_list->entries[i]))
            buffer_append_line(&listing, member_list->entries[i].name);
    call_return_output(call, &listing);
}

static void return_all_members(struct call *call)
{
    return_listing(call, 0);
}

void barrier_list_members(struct call *call)
{
    call_refresh_then(call, REFRESH_MEMBER_LIST, return_all_members);
}

static void return_finished_members(struct call *call)
{
    return_listing(call, barrier_from_call(call)->member_list.ticket_count);
}

void barrier_list_finished(struct call *call)
{
    call_refresh_then(call, REFRESH_MEMBER_LIST, return_finished_members);
}
