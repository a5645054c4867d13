#include "recipes/job/state/events.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

#include "recipes/job/state/state.h"

constexpr size_t EVENTS_PER_BLOCK = 64;
/* A stream overflows at the base number of queued events, plus some for each shard. */
constexpr size_t BASE_EVENT_LIMIT = 16384;
constexpr size_t EVENT_LIMIT_PER_SHARD = 4;
/* For all the streams of one job together. Beyond it, the longest queue overflows. */
constexpr size_t JOB_MAX_EVENTS = 6 * (size_t)JOB_MAX_ITEMS;
/* Of the item lists that one stream's queued events keep in memory. */
constexpr size_t MAX_PINNED_BYTES = 2 * ((size_t)LIST_MAX_BYTES + JOB_MAX_ITEMS);

struct event {
    uint64_t token_or_deadline;
    uint64_t run;
    /* The item is `length` bytes at `offset` in `source`, which is nullptr for EVENT_LEASE. */
    struct shared_buffer *source;
    uint32_t offset;
    uint16_t length;
    enum event_kind kind;
};
static_assert(ITEM_MAX_BYTES <= UINT16_MAX);

/* A part of a queue, with the events from `first` up to `end`. It is never empty. */
struct event_block {
    struct event events[EVENTS_PER_BLOCK];
    size_t first, end;
    struct event_block *prev, *next;
};

struct job_events {
    struct job *job;
    /* nullptr once the stream has its `end_error`. */
    struct instance *instance;
    struct error end_error;
    void (*on_readable)(void *context);
    void *context;
    struct event_block *blocks;
    size_t event_count, peak_shard_count, pinned_bytes;
    /* The latest list that `pinned_bytes` counts. Only compared, never dereferenced. */
    const struct shared_buffer *last_pinned_list;
    /* In its instance's `streams`, and in its job's. */
    struct job_events *prev, *next, *prev_open, *next_open;
};

static void pop_event(struct job_events *stream)
{
    struct event_block *block = stream->blocks;
    assert(stream->event_count && block->first < block->end);
    shared_buffer_unref(block->events[block->first++].source);
    if (block->first == block->end) {
        DL_DELETE(stream->blocks, block);
        free(block);
    }
    stream->job->local.queued_event_count--;
    if (--stream->event_count == 0) {
        stream->pinned_bytes = 0;
        stream->last_pinned_list = nullptr;
    }
}

/* Of consecutive lease events, only the last is kept. */
static void push_event(struct job_events *stream, struct event event)
{
    struct event_block *block = stream->blocks ? stream->blocks->prev : nullptr;
    assert(block || !stream->blocks);
    if (block && event.kind == EVENT_LEASE && block->events[block->end - 1].kind == EVENT_LEASE) {
        block->events[block->end - 1] = event;
        return;
    }
    if (!block || block->end == EVENTS_PER_BLOCK) {
        block = xcalloc(1, sizeof *block);
        DL_APPEND(stream->blocks, block);
    }
    block->events[block->end++] = event;
    if (event.source) {
        shared_buffer_ref(event.source);
        if (event.source == stream->job->cache.list->lines &&
            event.source != stream->last_pinned_list) {
            stream->last_pinned_list = event.source;
            stream->pinned_bytes += event.source->buffer.length;
        }
    }
    stream->event_count++;
    stream->job->local.queued_event_count++;
}

static void end_stream(struct job_events *stream, struct error reason)
{
    if (stream->instance)
        DL_DELETE(stream->instance->streams, stream);
    stream->instance = nullptr;
    stream->end_error = reason;
}

static void end_overflowed_stream(struct job_events *stream)
{
    while (stream->blocks)
        pop_event(stream);
    end_stream(stream, (struct error){ENOBUFS, "the reader fell too far behind; stop its workers "
                                               "and open .events again"});
    stream->on_readable(stream->context);
}

static void enforce_job_event_limit(struct job *job)
{
    while (job->local.queued_event_count > JOB_MAX_EVENTS) {
        struct job_events *longest = job->local.streams, *stream;
        DL_FOREACH2 (job->local.streams, stream, next_open)
            if (stream->event_count > longest->event_count)
                longest = stream;
        end_overflowed_stream(longest);
    }
}

static void emit_event(struct instance *instance, struct event event)
{
    struct job_events *stream, *next;
    DL_FOREACH_SAFE (instance->streams, stream, next) {
        push_event(stream, event);
        stream->peak_shard_count =
            MAX(stream->peak_shard_count, instance->unclaimed_count + instance->claim_count);
        size_t event_limit = BASE_EVENT_LIMIT + EVENT_LIMIT_PER_SHARD * stream->peak_shard_count;
        if (stream->event_count > event_limit || stream->pinned_bytes > MAX_PINNED_BYTES)
            end_overflowed_stream(stream);
        else if (stream->event_count == 1)
            stream->on_readable(stream->context);
    }
    enforce_job_event_limit(instance->job);
}

static struct event create_shard_event(const struct job *job, enum event_kind kind, uint32_t slot)
{
    const struct item_entry *entry = &job->cache.list->entries[slot];
    return (struct event){.kind = kind,
                          .token_or_deadline = job->local.shards[slot].token,
                          .source = job->cache.list->lines,
                          .offset = entry->offset,
                          .length = (uint16_t)entry->length};
}

static struct event create_lease_event(const struct job *job)
{
    int64_t deadline_ms = lease_get_deadline(job->object.runtime->lease);
    return (struct event){.kind = EVENT_LEASE, .token_or_deadline = (uint64_t)deadline_ms};
}

void emit_shard_event(struct instance *instance, enum event_kind kind, uint32_t slot)
{
    if (instance->streams)
        emit_event(instance, create_shard_event(instance->job, kind, slot));
}

void emit_claim_event(const struct claim *claim, enum event_kind kind)
{
    if (claim->instance)
        emit_event(claim->instance, (struct event){.kind = kind,
                                                   .token_or_deadline = claim->grant_token,
                                                   .run = claim->run,
                                                   .source = claim->item,
                                                   .length = (uint16_t)claim->item->buffer.length});
}

void emit_lease_event(struct instance *instance)
{
    emit_event(instance, create_lease_event(instance->job));
}

void end_event_streams(struct instance *instance, struct error reason)
{
    for (struct job_events *stream; (stream = instance->streams);) {
        end_stream(stream, reason);
        stream->on_readable(stream->context);
    }
}

struct job_events *job_events_open(struct object *object, const char *instance_name,
                                   uint64_t membership, void (*on_readable)(void *context),
                                   void *context)
{
    struct job *job = job_from_object(object);
    struct instance *instance = instance_find_joined(job, instance_name);
    if (!instance || instance->membership != membership)
        return nullptr;
    struct job_events *stream = xcalloc(1, sizeof *stream);
    *stream = (struct job_events){
        .job = job,
        .instance = instance,
        .on_readable = on_readable,
        .context = context,
        .peak_shard_count = instance->unclaimed_count + instance->claim_count,
    };
    if (job->local.has_lease)
        push_event(stream, create_lease_event(job));
    FOR_EACH_SLOT (iterator, &instance->owned_slots)
        if (job->local.shards[iterator.slot].is_granted)
            push_event(stream, create_shard_event(job, EVENT_GRANT, iterator.slot));
    DL_APPEND(instance->streams, stream);
    DL_APPEND2(job->local.streams, stream, prev_open, next_open);
    enforce_job_event_limit(job);
    instance_record_worker_activity(instance);
    job_update_idle_workers(job);
    return stream;
}

static void format_event(const struct event *event, struct byte_buffer *lines)
{
    static const char *const names[] = {
        [EVENT_LEASE] = "lease",   [EVENT_GRANT] = "grant", [EVENT_CLAIM] = "claim",
        [EVENT_REVOKE] = "revoke", [EVENT_LOST] = "lost",
    };
    buffer_printf(lines, "%s\t%" PRIu64, names[event->kind], event->token_or_deadline);
    if (event->source) {
        struct item item = {event->source->buffer.bytes + event->offset, event->length};
        buffer_printf(lines, "\t%s\t", item_file_name(item).string);
        if (event->kind == EVENT_CLAIM)
            buffer_printf(lines, "%" PRIu64, event->run);
        else
            buffer_append(lines, item.bytes, item.length);
    }
    buffer_append_string(lines, "\n");
}

struct error job_events_read(struct job_events *stream, struct byte_buffer *lines,
                             size_t target_length)
{
    if (!stream->blocks)
        return stream->instance ? (struct error){.code = EAGAIN} : stream->end_error;
    do {
        format_event(&stream->blocks->events[stream->blocks->first], lines);
        pop_event(stream);
    } while (stream->blocks && lines->length < target_length);
    return NO_ERROR;
}

bool job_events_are_readable(const struct job_events *stream)
{
    return stream->event_count || !stream->instance;
}

void job_events_close(struct job_events *stream)
{
    while (stream->blocks)
        pop_event(stream);
    end_stream(stream, NO_ERROR);
    DL_DELETE2(stream->job->local.streams, stream, prev_open, next_open);
    free(stream);
}
