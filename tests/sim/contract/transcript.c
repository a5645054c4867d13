/* Generates random batches, and formats their results without backend-specific values. */
#include "tests/sim/contract/transcript.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

struct transcript {
    struct byte_buffer text;
    unsigned seed;
    struct test_client *clients[2];
    /* The zxids seen so far. The transcript shows their indexes, since the values differ by
     * backend. */
    int64_t *zxids;
    size_t zxid_count;
};

static unsigned pick_below(struct transcript *transcript, size_t count)
{
    return (unsigned)rand_r(&transcript->seed) % (unsigned)count;
}

static void add_op(struct transcript *transcript, struct batch *batch)
{
    static const char *const paths[] = {"a", "a", "b", "a/x", "a/x", "a/y", "b/x", "a/x/deep"};
    static const unsigned modes[] = {0, 0, 0, OP_EPHEMERAL};
    const char *path = paths[pick_below(transcript, COUNT_OF(paths))];
    int32_t version = pick_below(transcript, 3) ? ANY_VERSION : (int32_t)pick_below(transcript, 2);
    unsigned watch = pick_below(transcript, 2) ? OP_WATCH : 0;
    unsigned mode = modes[pick_below(transcript, COUNT_OF(modes))];
    AUTO_BUFFER struct byte_buffer data = {};
    buffer_printf(&data, "%.*s", (int)pick_below(transcript, 4), "data");
    struct op *op;
    switch (pick_below(transcript, 11)) {
    case 0:
    case 1:
        op = batch_create(batch, mode, &data, "%s", path);
        break;
    case 2:
        op = batch_create(batch, mode | OP_SEQUENTIAL, &data, "b/%s", watch ? "n-" : "");
        break;
    case 3:
        op = batch_set(batch, version, &data, "%s", path);
        break;
    case 4:
    case 5:
    case 6:
        op = batch_delete(batch, version, "%s", path);
        break;
    case 7:
        op = batch_check(batch, version, "%s", path);
        break;
    case 8:
        op = batch_get(batch, watch, "%s", path);
        break;
    case 9:
        op = batch_stat(batch, watch, "%s", path);
        break;
    default:
        op = batch_list(batch, watch, "%s", path);
    }
    if (op_is_write(op) && pick_below(transcript, 3) == 0)
        batch_start_multi_at(op);
}

static size_t get_zxid_index(struct transcript *transcript, int64_t zxid)
{
    for (size_t i = 0; i < transcript->zxid_count; i++)
        if (transcript->zxids[i] == zxid)
            return i;
    transcript->zxids = array_grow(transcript->zxids, transcript->zxid_count, sizeof zxid);
    transcript->zxids[transcript->zxid_count] = zxid;
    return transcript->zxid_count++;
}

static int compare_by_name(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static void append_op(struct transcript *transcript, const struct op *op)
{
    struct byte_buffer *text = &transcript->text;
    const struct store_stat *stat = &op->stat;
    buffer_printf(text, "op %d flags %u %s: result %d '%s' %s", op->kind, op->flags, op->path,
                  op->result, buffer_get_string(&op->data), op->created ? op->created : "");
    buffer_printf(text, " version %" PRId32 "/%" PRId32 " children %" PRId32, stat->version,
                  stat->children_version, stat->child_count);
    const int64_t zxids[] = {stat->created_zxid, stat->modified_zxid, stat->children_zxid};
    for (size_t i = 0; i < COUNT_OF(zxids); i++)
        buffer_printf(text, " zxid#%zu", get_zxid_index(transcript, zxids[i]));
    for (size_t i = 0; i < COUNT_OF(transcript->clients); i++)
        if (stat->ephemeral_owner == transcript->clients[i]->store->session)
            buffer_printf(text, " owner %zu", i);
    if (op->children)
        qsort(op->children, (size_t)stat->child_count, sizeof *op->children, compare_by_name);
    for (int32_t i = 0; op->children && i < stat->child_count; i++)
        buffer_printf(text, " [%s]", op->children[i]);
    buffer_append_string(text, "\n");
}

char *record_transcript(const struct backend *backend, unsigned seed, size_t batch_count)
{
    struct transcript transcript = {.seed = seed};
    backend->begin();
    for (size_t i = 0; i < COUNT_OF(transcript.clients); i++)
        transcript.clients[i] = test_client_open(backend, false, 30000);
    while (batch_count--) {
        struct batch *batch = batch_new();
        for (unsigned ops = 1 + pick_below(&transcript, 4); ops; ops--)
            add_op(&transcript, batch);
        struct op *op;
        DL_FOREACH (
            test_client_send_and_wait(transcript.clients[pick_below(&transcript, 2)], batch)->ops,
            op)
            append_op(&transcript, op);
        for (size_t i = 0; i < COUNT_OF(transcript.clients); i++) {
            AUTO_FREE char *events = test_client_drain_events(transcript.clients[i]);
            buffer_printf(&transcript.text, "client %zu events:\n%s", i, events);
        }
    }
    for (size_t i = 0; i < COUNT_OF(transcript.clients); i++)
        test_client_close(transcript.clients[i], true);
    backend->end();
    free(transcript.zxids);
    return buffer_detach(&transcript.text);
}
