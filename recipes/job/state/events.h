/* Event streams. Each reports the events of one local instance, as lines with tabs between fields:
 *
 *     lease DEADLINE           workers must be dead by then; it precedes the grants that it covers
 *     grant TOKEN FILE ITEM    a token is granted once, and ends with a revoke, a lost, or both
 *     claim TOKEN FILE RUN
 *     revoke TOKEN FILE ITEM   the shard is moving, or its item was removed or marked
 *     lost TOKEN FILE ITEM     follows a revoke only if the shard is still claimed
 *
 * A stream queues events in binary form, and formats them only when they are read. */
#pragma once

#include "recipes/runtime/object.h"

struct claim;
struct instance;
struct job_events;

/* Returns nullptr unless `membership` is that of the joined instance `instance_name`. The stream
 * begins with the current lease and grants. `on_readable` runs, inside the recipe, when there may
 * be something new to read; it must not call the recipe. Close the stream before releasing
 * `object`. */
struct job_events *job_events_open(struct object *object, const char *instance_name,
                                   uint64_t membership, void (*on_readable)(void *context),
                                   void *context);
/* Appends whole lines until `lines` has `target_length` bytes, and succeeds if it appended any.
 * Otherwise the error is EAGAIN, or is final: ENODATA (the instance left), EIDRM (the job was
 * removed) or ENOBUFS (the queue overflowed, and the reader must treat every grant as lost). */
struct error job_events_read(struct job_events *stream, struct byte_buffer *lines,
                             size_t target_length);
/* Whether job_events_read() would give something other than EAGAIN. */
bool job_events_are_readable(const struct job_events *stream);
void job_events_close(struct job_events *stream);

/* The rest is for the recipe. */

enum event_kind : uint8_t {
    EVENT_LEASE,
    EVENT_GRANT,
    EVENT_CLAIM,
    EVENT_REVOKE,
    EVENT_LOST,
};

/* Each queues one event in every stream of the instance. */
void emit_shard_event(struct instance *instance, enum event_kind kind, uint32_t slot);
void emit_claim_event(const struct claim *claim, enum event_kind kind);
void emit_lease_event(struct instance *instance);
/* Detaches the instance's streams. Each gives `reason` after its queued events. */
void end_event_streams(struct instance *instance, struct error reason);
