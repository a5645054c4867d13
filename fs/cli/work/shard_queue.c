#include "fs/cli/work/shard_queue.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

void shard_queue_remove(struct scheduler *scheduler, struct shard *shard)
{
    if (shard->prev)
        DL_DELETE(scheduler->shard_queue, shard);
    shard->prev = nullptr;
}

void shard_queue_update(struct scheduler *scheduler, struct shard *shard)
{
    assert(!shard->task);
    shard_queue_remove(scheduler, shard);
    if (shard->is_granted) {
        DL_APPEND(scheduler->shard_queue, shard);
        return;
    }
    HASH_DEL(scheduler->shards, shard);
    free(shard->item);
    free(shard);
}

void shard_queue_grant(struct scheduler *scheduler, struct shard *shard, const struct event *event)
{
    if (!shard) {
        size_t length = strlen(event->file);
        shard = xcalloc(1, sizeof *shard + length + 1);
        memcpy(shard->file, event->file, length + 1);
        shard->item = xstrdup(event->detail);
        HASH_ADD_KEYPTR(hh, scheduler->shards, shard->file, length, shard);
    }
    shard->is_granted = true;
    if (!shard->task && !shard->prev)
        shard_queue_update(scheduler, shard);
}
