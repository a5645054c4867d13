/* Stores the marks of the calls in `pending_marks`. Such a call has the item's file name as
 * `entry_name`, the claim's id as `handle_id`, and the requested `struct mark` as CALL_STATE().
 *
 * The builders require that marks_complete_calls() has run since the claims last changed, so that
 * every pending call has a live claim on a slot. */
#pragma once

#include "recipes/job/state/state.h"

/* Completes the calls whose mark is stored or needless, and fails those whose claim has ended. */
void marks_complete_calls(struct job *job);

/* Adds a write of the metadata, and returns true, if a pending mark is the first by its instance's
 * command in this run. No mark may be written in the same batch. */
bool marks_add_command_write(struct job *job, struct batch *batch);
/* Adds one multi for each stored page that has pending marks. */
void marks_add_page_writes(struct job *job, struct batch *batch);
/* Adds the creation of pages, and returns true, if a pending mark's page is not stored. So a job
 * that never has a mark has no pages, and its mounts have none to read or watch. */
bool marks_add_page_creates(struct job *job, struct batch *batch);

/* Returns a copy of page `index` for the current list, and so without the marks of removed items.
 * It borrows `unknown_lines` from the cache, so the caller frees only the struct. */
struct mark_page *marks_copy_page(const struct job *job, uint32_t index);

/* ENOLCK. */
extern const struct error no_claim_error;
