/* The slots that local instances own, and their grants. An owned slot is granted when its item is
 * pending, the lease is valid, and the cache cannot lack a mark by the slot's previous owner. Each
 * change of a grant emits an event; see events.h. */
#pragma once

#include "recipes/job/state/state.h"

/* Makes `slots` exactly what the instance owns. A claim on a slot that it loses is lost. */
void shards_set_owned(struct instance *instance, const struct slot_set *slots);
/* Revokes the shards whose items `list` lacks, and turns their claims into tombstones. Call it
 * before `list` replaces `cache.list`. */
void shards_apply_list(struct job *job, const struct item_list *list);
/* Grants and revokes as the cache requires, in the pages that have `needs_grant_update`. */
void shards_update_grants(struct job *job);
/* Makes the next shards_update_grants() examine every page. */
void shards_request_full_update(struct job *job);
/* Ends every grant and claim with a `lost` event. The instances keep their slots. */
void shards_lose_all(struct job *job);

/* Revokes the grant under which `claim` was made, if that is live. If the item is still pending it
 * then gets a new grant. `claim` must have a slot. */
void shard_revoke_claimed(struct job *job, const struct claim *claim);
/* Begins to give up a slot that the instance owns, which revokes its grant; or cancels that. */
void shard_set_revoking(struct instance *instance, uint32_t slot, bool is_revoking);
/* Begins to give up all the instance's slots. */
void shards_revoke_all(struct instance *instance);
/* `shard` must be owned. `claim` is nullptr to clear its claim. */
void shard_set_claim(struct shard *shard, struct claim *claim);
/* Separates the claim from its shard or tombstone, so that it no longer excludes other mounts. */
void claim_detach(struct claim *claim);
