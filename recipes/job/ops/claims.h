/* Claims: locks on granted shards. A claimed slot stays in the local assignment, and only this
 * mount can remove it from there, so a claim excludes every other worker without a request. */
#pragma once

#include "recipes/runtime/call.h"

struct job;
struct shard;

/* Claims the grant whose token is `handle_id`, and sets `handle_id` to the claim's id. It waits, or
 * gives EAGAIN, only for another claim. Gives ESTALE once the grant was revoked or lost, and EPERM
 * for the token 0. */
call_fn job_claim;
/* Local. Releases the claim `handle_id` on `entry_name`. A claim that no longer exists is no error.
 */
call_fn job_release;

/* The rest is for the recipe. */

/* The shard `entry_name` of `instance_name` if `handle_id` is its live grant's token; else nullptr.
 */
struct shard *find_granted_shard(const struct call *call);
/* Completes the waiting claims that can now succeed, or never can. */
void claims_retry_waiters(struct job *job);
/* For the job's destructor. */
void claims_release_all(struct job *job);
