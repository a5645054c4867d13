/* The containers of a job's cache, and the invalidation of its entries. sync/reads.h reads invalid
 * entries again, and sync/replies.h stores the results. */
#pragma once

#include "recipes/job/state/state.h"

/* The cached value must not be used until it has been read again. */
void cache_entry_invalidate(struct cache_entry *state);
/* The znode has changed. Its cached value still serves whoever needs no change from now on. */
void cache_entry_mark_changed(const struct job *job, struct cache_entry *state);
/* Marks the entry of the znode at `relative_path`, which is as for the recipe's `on_watch_event`.
 */
void job_cache_on_watch_event(struct job *job, const char *relative_path);
/* Invalidates every entry. With `forces_parse`, even an unchanged znode is parsed again. */
void job_cache_invalidate(struct job *job, bool forces_parse);
/* Resets the cache to that of an unknown job. There must be no local assignment. */
void job_cache_clear(struct job *job);

/* Whether the metadata is usable and `cache.list` is the list that it names. */
bool job_cache_has_list(const struct job *job);

/* nullptr if there is none. */
struct cached_assignment *job_cache_find_assignment(const struct job *job, const char *name);
/* Adds an assignment that has not been read. Returns nullptr unless `name` is SESSION-ID. */
struct cached_assignment *job_cache_add_assignment(struct job *job, const char *name);
void job_cache_remove_assignment(struct job *job, struct cached_assignment *cached);

/* Discards the page's marks and invalidates it. The caller must then recount it. */
void job_cache_clear_page(struct cached_page *page);
/* Adds or removes pages, and resizes `cache.pending`, to cover the slots of `cache.list`. */
void job_cache_resize_pages(struct job *job);
void job_cache_clear_chunks(struct job *job);

/* Marks the assignments and chunks of expired sessions, and clears a leader that has expired. The
 * mount registry must be at least as new as the cache. */
void job_cache_mark_dead_sessions(struct job *job);
