/* Models the server side of one connection: ordered requests, ordered replies, and watches. */
#include "tests/sim/model/link.h"

#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

static void enqueue_message(struct message **queue, struct message *message, struct timer *reader)
{
    int64_t previous_arrival_us = *queue ? (*queue)->prev->arrival_us : 0;
    message->arrival_us =
        max_int64(previous_arrival_us, simulation.now_us + random_network_delay());
    DL_APPEND(*queue, message);
    schedule_event_if_earlier(reader, message->arrival_us);
}

static struct message *message_new(struct message prototype)
{
    struct message *message = xcalloc(1, sizeof *message);
    *message = prototype;
    return message;
}

static void message_free(struct message *message)
{
    if (message->is_orphaned)
        batch_free(message->batch);
    free(message);
}

static void free_messages(struct message **queue)
{
    struct message *message, *next;
    DL_FOREACH_SAFE (*queue, message, next)
        message_free(message);
    *queue = nullptr;
}

static void send_reply(struct link *link, struct message *message)
{
    if (link->receive_timer)
        enqueue_message(&link->replies, message, link->receive_timer);
    else
        message_free(message);
}

void link_send(struct link *link, struct batch *batch)
{
    if (!link->server)
        return;
    struct message prototype = {.kind = batch ? MESSAGE_BATCH : MESSAGE_PING, .batch = batch};
    enqueue_message(&link->requests, message_new(prototype), &link->serve_timer);
}

/* Watches. */

static void add_watch(struct link *link, const struct op *op)
{
    struct watch watch = {tree_get_znode(op->path), op->kind == OP_LIST};
    for (size_t i = 0; i < link->watch_count; i++)
        if (link->watches[i].znode == watch.znode &&
            link->watches[i].is_child_watch == watch.is_child_watch)
            return;
    link->watches = array_grow(link->watches, link->watch_count, sizeof watch);
    link->watches[link->watch_count++] = watch;
}

void link_fire_watches(struct link *link, const struct change *change)
{
    bool children = change->kind == ZNODE_CHILDREN_CHANGED;
    size_t remaining_count = 0;
    for (size_t i = 0; i < link->watch_count; i++) {
        struct watch watch = link->watches[i];
        if (watch.znode != change->znode ||
            (watch.is_child_watch != children && change->kind != ZNODE_DELETED))
            link->watches[remaining_count++] = watch;
    }
    /* A deletion consumes both kinds of watch with one event. */
    if (remaining_count < link->watch_count)
        send_reply(link, message_new((struct message){.kind = MESSAGE_CHANGE,
                                                      .znode = change->znode,
                                                      .is_child_event = children}));
    link->watch_count = remaining_count;
}

/* Requests. */

void trace_request(const char *label, const struct op *first)
{
    static const char *const kinds[] = {"create", "set",  "delete", "check",
                                        "get",    "stat", "list",   "sync"};
    static const char *const results[] = {
        [STORE_OK] = "ok",
        [STORE_NO_NODE] = "NO NODE",
        [STORE_NODE_EXISTS] = "EXISTS",
        [STORE_NOT_EMPTY] = "NOT EMPTY",
        [STORE_BAD_VERSION] = "BAD VERSION",
        [STORE_ROLLED_BACK] = "rolled back",
        [STORE_NO_AUTH] = "NO AUTH",
        [STORE_PERMANENT_ERROR] = "PERMANENT ERROR",
        [STORE_OVER_QUOTA] = "OVER QUOTA",
    };
    if (!simulation.is_tracing)
        return;
    for (const struct op *op = first, *end = get_next_request(first); op != end; op = op->next) {
        AUTO_BUFFER struct byte_buffer line = {};
        buffer_printf(&line, "%s %s /%s%s", op == first ? "   zk" : "    +", kinds[op->kind],
                      op->path, op->flags & OP_WATCH ? " (watch)" : "");
        if (op_is_write(op) && op->kind != OP_CREATE && op->version != ANY_VERSION)
            buffer_printf(&line, " if v%" PRId32, op->version);
        buffer_printf(&line, ": %s", results[op->result]);
        if (op->stat.created_zxid)
            buffer_printf(&line, " v%" PRId32, op->stat.version);
        if (op->created)
            buffer_printf(&line, " %s", op->created);
        if (op->data.length)
            buffer_printf(&line, " \"%s\"", format_escaped(&op->data));
        for (int32_t i = 0; op->children && i < op->stat.child_count; i++)
            buffer_printf(&line, " [%s]", op->children[i]);
        trace_line(label, "%s", line.bytes);
    }
}

static bool creates_ephemeral(const struct op *first)
{
    for (const struct op *op = first, *end = get_next_request(first); op != end; op = op->next)
        if (op->flags & OP_EPHEMERAL)
            return true;
    return false;
}

/* Executes the request that begins with `op`. Returns false if it needs a leader that the server
 * cannot reach, or a session that has expired; it then stays queued until the link closes. */
static bool execute_request(struct link *link, struct op *op)
{
    struct server *server = link->server;
    size_t log_position = tree.log_length;
    if (op_is_write(op)) {
        bool is_expired = !link->session->is_alive;
        if (server->is_partitioned ||
            (is_expired && (!link->outlives_session || creates_ephemeral(op))))
            return false;
        ensemble.has_expired_session_write |= is_expired && op->kind != OP_CHECK;
        tree_commit(op, link->session->id);
        link->required_zxid = tree.zxid;
    } else if (op->kind == OP_SYNC) {
        if (server->is_partitioned && !server->is_deposed)
            return false;
        op->result = STORE_OK;
        link->required_zxid = server->is_deposed ? server->applied_zxid : tree.zxid;
    } else {
        tree_read(op, server->applied_zxid);
        if (op->flags & OP_WATCH &&
            (op->result == STORE_OK || (op->kind == OP_STAT && op->result == STORE_NO_NODE)))
            add_watch(link, op);
    }
    trace_request(link->label, op);
    if (op_is_write(op) || op->kind == OP_SYNC)
        ensemble_publish_commit(log_position);
    return true;
}

static void serve_requests(struct timer *timer)
{
    struct link *link = CONTAINER_OF(timer, struct link, serve_timer);
    for (struct message *message; (message = link->requests);) {
        int64_t arrival_us = max_int64(message->arrival_us, link->outbound_blocked_until_us);
        if (arrival_us > simulation.now_us) {
            schedule_event(timer, arrival_us);
            return;
        }
        if (link->required_zxid > link->server->applied_zxid)
            return;
        if (!link->has_begun_batch) {
            link->has_begun_batch = true;
            link->cursor = message->batch ? message->batch->ops : nullptr;
            if (link->session->is_alive)
                session_touch(link->session, link->server);
        }
        if (!link->cursor) {
            link->has_begun_batch = false;
            DL_DELETE(link->requests, message);
            send_reply(link, message);
            continue;
        }
        if (!execute_request(link, link->cursor) || !link->server)
            return;
        link->cursor = get_next_request(link->cursor);
        /* Yields, so that other clients' requests can interleave with this batch. */
        if (link->cursor && one_in(2)) {
            message->arrival_us = simulation.now_us + random_network_delay();
            schedule_event(timer, message->arrival_us);
            return;
        }
    }
    /* The delayed requests have been executed, so the link can now close if its session has
     * ended. */
    if (link->outlives_session)
        link_resume(link);
}

void link_resume(struct link *link)
{
    if (link->session_end_zxid && link->session_end_zxid <= link->server->applied_zxid &&
        !(link->outlives_session && link->outbound_blocked_until_us > simulation.now_us))
        link_break(link);
    else if (link->requests && !link->serve_timer.prev)
        schedule_event(&link->serve_timer, simulation.now_us);
}

void link_end_at(struct link *link, int64_t zxid)
{
    link->session_end_zxid = zxid;
    link_resume(link);
}

/* Opening and closing. */

struct link *link_open(struct server *server, struct session *session, int64_t timeout_us,
                       struct timer *receive_timer, const char *label)
{
    if (!server->is_serving || server->is_partitioned ||
        server->stalled_until_us > simulation.now_us)
        return nullptr;
    if (session && session->link && (session->is_alive || !session->link->outlives_session))
        link_break(session->link);
    if (!session || !session->is_alive)
        session = session_new(server, timeout_us);
    ensemble.has_shortened_timeout |= timeout_us < session->timeout_us;
    ensemble.has_lengthened_timeout |= timeout_us > session->timeout_us;
    session->timeout_us = timeout_us;
    session_refresh(session);
    server_apply_to(server, tree.zxid);

    struct link *link = xcalloc(1, sizeof *link);
    *link = (struct link){.server = server,
                          .session = session,
                          .receive_timer = receive_timer,
                          .label = label,
                          .serve_timer.on_expire = serve_requests};
    session->link = link;
    session->label = label;
    LL_PREPEND(ensemble.links, link);
    return link;
}

static struct batch *copy_writes(const struct op *first)
{
    struct batch *copy = batch_new();
    for (const struct op *op = first; op; op = op->next) {
        if (!op_is_write(op))
            continue;
        struct op *write = batch_set(copy, op->version, &op->data, "%s", op->path);
        write->kind = op->kind;
        write->flags = op->flags;
        if (op != first && !op_is_write(op->prev))
            batch_start_multi_at(write);
    }
    return copy;
}

void link_abandon(struct link *link)
{
    link->receive_timer = nullptr;
    link->watch_count = 0;
    free_messages(&link->replies);
    struct message *message;
    DL_FOREACH (link->requests, message) {
        if (!message->batch)
            continue;
        bool has_begun = message == link->requests && link->has_begun_batch;
        message->batch = copy_writes(has_begun ? link->cursor : message->batch->ops);
        message->is_orphaned = true;
        if (has_begun)
            link->cursor = message->batch->ops;
    }
}

void link_break(struct link *link)
{
    if (!link->server)
        return;
    link->session->link = nullptr;
    link->session = nullptr;
    link->server = nullptr;
    cancel_event(&link->serve_timer);
    free_messages(&link->requests);
    send_reply(link, message_new((struct message){.kind = MESSAGE_CLOSE}));
}

void link_free(struct link *link)
{
    free_messages(&link->requests);
    free_messages(&link->replies);
    free(link->watches);
    free(link);
}
