#include "recipes/store/zookeeper/requests.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

/* The suffix of a sequential znode: ten digits, and a sign once the counter has overflowed. */
constexpr size_t SEQUENCE_MAX_BYTES = 11;

/* A request in flight. */
struct request {
    struct connection *connection;
    response_fn *on_response;
    struct op *first_op;
    int op_count;
    /* It is too large or has an invalid path. A sync is sent instead, to keep responses in order.
     */
    bool is_invalid;
    /* For a multi, an element for each op, which the library fills in. Otherwise nullptr. */
    struct {
        char *created_path;
        struct Stat stat;
    } *outputs;
    zoo_op_result_t *results;
};

static void free_request(struct request *request)
{
    for (int i = 0; request->outputs && i < request->op_count; i++)
        free(request->outputs[i].created_path);
    free(request->outputs);
    free(request->results);
    free(request);
}

/* Responses. */

static struct store_stat convert_stat(const struct Stat *stat)
{
    return (struct store_stat){
        .created_zxid = stat->czxid,
        .modified_zxid = stat->mzxid,
        .children_zxid = stat->pzxid,
        .created_ms = stat->ctime,
        .modified_ms = stat->mtime,
        .ephemeral_owner = (uint64_t)stat->ephemeralOwner,
        .version = stat->version,
        .children_version = stat->cversion,
        .child_count = stat->numChildren,
    };
}

/* Gives `code` to the op that failed, and STORE_ROLLED_BACK to the others. In a failed multi, the
 * library reports success for the ops before that one, and a different code for those after it. */
static void set_request_error(const struct request *request, int code)
{
    struct op *failed_op = nullptr, *op = request->first_op;
    for (int i = 0; i < request->op_count; i++, op = op->next) {
        op->result = STORE_ROLLED_BACK;
        if (!failed_op && request->results && request->results[i].err == code)
            failed_op = op;
    }
    (failed_op ? failed_op : request->first_op)->result = store_result_from_code(code);
}

static void apply_read_response(struct op *op, const struct response *response)
{
    if (response->stat)
        op->stat = convert_stat(response->stat);
    if (response->data_length > 0)
        buffer_append(&op->data, response->data, (size_t)response->data_length);
    if (!response->children)
        return;
    op->stat.child_count = response->children->count > 0 ? response->children->count : 0;
    op->children = xcalloc((size_t)op->stat.child_count, sizeof *op->children);
    for (int32_t i = 0; i < op->stat.child_count; i++)
        op->children[i] = xstrdup(response->children->data[i]);
}

void response_apply(const struct response *response)
{
    const struct request *request = response->request;
    if (response->code != ZOK || request->is_invalid) {
        set_request_error(request, request->is_invalid ? ZBADARGUMENTS : response->code);
        return;
    }
    struct op *op = request->first_op;
    apply_read_response(op, response);
    for (int i = 0; i < request->op_count; i++, op = op->next) {
        op->result = STORE_OK;
        if (op->kind == OP_SET)
            op->stat = convert_stat(&request->outputs[i].stat);
        if (op->flags & OP_SEQUENTIAL)
            op->created = xstrdup(strrchr(request->outputs[i].created_path, '/') + 1);
    }
}

static void complete_request(const void *context, struct response response)
{
    struct request *request = response.request = (struct request *)context;
    request->on_response(request->connection, request->first_op, &response);
    free_request(request);
}

static void on_multi_response(int code, const void *context)
{
    complete_request(context, (struct response){.code = code});
}

static void on_sync_response(int code, const char *, const void *context)
{
    complete_request(context, (struct response){.code = code});
}

static void on_stat_response(int code, const struct Stat *stat, const void *context)
{
    complete_request(context, (struct response){.code = code, .stat = stat});
}

static void on_get_response(int code, const char *data, int length, const struct Stat *stat,
                            const void *context)
{
    complete_request(context, (struct response){
                                  .code = code, .stat = stat, .data = data, .data_length = length});
}

static void on_list_response(int code, const struct String_vector *children,
                             const struct Stat *stat, const void *context)
{
    complete_request(context, (struct response){.code = code, .stat = stat, .children = children});
}

/* Requests. */

static char *format_absolute_path(const struct connection *connection, const struct op *op)
{
    const char *root = connection->config->root;
    if (op->path[0] == '/')
        return xstrdup(op->path);
    return op->path[0] ? xasprintf("%s/%s", root, op->path) : xstrdup(root);
}

/* The library aborts the process if a path in a multi has a control character, or a component that
 * is empty, `.` or `..`. A sequential znode's last component is completed by its suffix. */
static bool has_valid_path(const struct op *op)
{
    if (!op->path[0])
        return true;
    for (const char *cursor = op->path + (op->path[0] == '/');; cursor++) {
        size_t length = strcspn(cursor, "/");
        bool is_last = !cursor[length];
        if (length <= 2 && strspn(cursor, ".") == length && !(is_last && op->flags & OP_SEQUENTIAL))
            return false;
        for (; *cursor && *cursor != '/'; cursor++)
            if ((unsigned char)*cursor < ' ')
                return false;
        if (is_last)
            return true;
    }
}

/* With credentials, a znode is open to its creator's identity alone. */
static const struct ACL_vector *get_acl(const struct zookeeper_config *config, const struct op *op)
{
    bool is_private = config->auth != nullptr;
    if (!(op->flags & OP_DENY_CHILDREN))
        return is_private ? &ZOO_CREATOR_ALL_ACL : &ZOO_OPEN_ACL_UNSAFE;
    /* Static, since the library reads it only when it serializes the whole multi. */
    static struct ACL entries[2];
    static const struct ACL_vector acls[2] = {{1, &entries[false]}, {1, &entries[true]}};
    entries[is_private] = (struct ACL){.perms = ZOO_PERM_ALL & ~ZOO_PERM_CREATE,
                                       .id = is_private ? ZOO_AUTH_IDS : ZOO_ANYONE_ID_UNSAFE};
    return &acls[is_private];
}

static int get_create_mode(const struct op *op)
{
    if (op->flags & OP_SEQUENTIAL)
        return op->flags & OP_EPHEMERAL ? ZOO_EPHEMERAL_SEQUENTIAL : ZOO_PERSISTENT_SEQUENTIAL;
    return op->flags & OP_EPHEMERAL ? ZOO_EPHEMERAL : ZOO_PERSISTENT;
}

/* `op` is at `index` in the request. `zoo_op` points into `op` and at `path`. */
static void init_zoo_op(zoo_op_t *zoo_op, struct request *request, int index, const struct op *op,
                        const char *path)
{
    const char *data = buffer_get_string(&op->data);
    int length = (int)op->data.length;
    if (op->kind == OP_CREATE) {
        size_t capacity = op->flags & OP_SEQUENTIAL ? strlen(path) + SEQUENCE_MAX_BYTES + 1 : 0;
        request->outputs[index].created_path = capacity ? xcalloc(capacity, 1) : nullptr;
        zoo_create_op_init(zoo_op, path, data, length, get_acl(request->connection->config, op),
                           get_create_mode(op), request->outputs[index].created_path,
                           (int)capacity);
    } else if (op->kind == OP_SET) {
        zoo_set_op_init(zoo_op, path, data, length, op->version, &request->outputs[index].stat);
    } else if (op->kind == OP_DELETE) {
        zoo_delete_op_init(zoo_op, path, op->version);
    } else {
        assert(op->kind == OP_CHECK);
        zoo_check_op_init(zoo_op, path, op->version);
    }
}

static int send_multi(struct request *request)
{
    size_t op_count = (size_t)request->op_count;
    request->outputs = xcalloc(op_count, sizeof *request->outputs);
    request->results = xcalloc(op_count, sizeof *request->results);
    AUTO_FREE zoo_op_t *zoo_ops = xcalloc(op_count, sizeof *zoo_ops);
    AUTO_FREE char **paths = xcalloc(op_count, sizeof *paths);
    const struct op *op = request->first_op;
    for (int i = 0; i < request->op_count; i++, op = op->next) {
        paths[i] = format_absolute_path(request->connection, op);
        init_zoo_op(&zoo_ops[i], request, i, op, paths[i]);
    }
    int code = zoo_amulti(request->connection->handle, request->op_count, zoo_ops, request->results,
                          on_multi_response, request);
    for (size_t i = 0; i < op_count; i++)
        free(paths[i]);
    return code;
}

static int send_read(struct request *request)
{
    zhandle_t *handle = request->connection->handle;
    const struct op *op = request->first_op;
    AUTO_FREE char *path = format_absolute_path(request->connection, op);
    bool has_watch = op->flags & OP_WATCH;
    switch (request->is_invalid ? OP_SYNC : op->kind) {
    case OP_GET:
        return zoo_aget(handle, path, has_watch, on_get_response, request);
    case OP_STAT:
        return zoo_aexists(handle, path, has_watch, on_stat_response, request);
    case OP_LIST:
        return zoo_aget_children2(handle, path, has_watch, on_list_response, request);
    default:
        return zoo_async(handle, "/", on_sync_response, request);
    }
}

void request_send(struct connection *connection, struct op *first_op, response_fn *on_response)
{
    assert(connection->handle && !connection->failure_reason);
    connection->needs_flush = true;
    struct request *request = xcalloc(1, sizeof *request);
    *request = (struct request){.connection = connection,
                                .on_response = on_response,
                                .first_op = first_op,
                                .is_invalid = multi_is_too_large(first_op)};
    const struct op *end = get_next_request(first_op);
    for (const struct op *op = first_op; op != end; op = op->next) {
        request->op_count++;
        request->is_invalid |= !has_valid_path(op);
    }
    if (first_op->batch->is_heartbeat) {
        connection->stats.heartbeat_count++;
    } else {
        connection->stats.request_count++;
        connection->stats.transaction_count += op_is_write(first_op);
    }
    bool is_multi = op_is_write(first_op) && !request->is_invalid;
    int code = is_multi ? send_multi(request) : send_read(request);
    if (code != ZOK)
        free_request(request);
    /* When send(2) fails, the library closes the socket and still returns ZOK. */
    if (code != ZOK || zoo_state(connection->handle) != ZOO_CONNECTED_STATE)
        connection_fail(connection, "a request could not be sent");
}
