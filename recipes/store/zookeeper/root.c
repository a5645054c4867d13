#include "recipes/store/zookeeper/root.h"

#include <assert.h>
#include <string.h>

#include "recipes/store/zookeeper/pipeline.h"

static void send_batch(struct root_check *check, struct batch *batch,
                       void (*on_reply)(struct batch *batch))
{
    batch->on_complete = on_reply;
    batch->context = check;
    pipeline_send_batch(check->connection, batch);
}

/* Completes the check with the reason why the server rejected `op`. */
static void fail_for_op(struct root_check *check, const struct op *op)
{
    const struct zookeeper_config *config = check->connection->config;
    const char *path = op->path[0] == '/' ? op->path : config->root;
    const char *remedy = config->auth ? "check the user and password in auth_file"
                                      : "give its user and password with -o auth_file=FILE";
    AUTO_FREE char *message = nullptr;
    if (op->result == STORE_OVER_QUOTA)
        message = xasprintf("writing the znode %s would exceed a quota; raise the quota, or name "
                            "another root",
                            path);
    else if (op->result != STORE_NO_AUTH)
        message = xasprintf("ZooKeeper refuses the znode %s; name another root", config->root);
    else if (op->kind == OP_CREATE)
        message = xasprintf("ZooKeeper denies access to the parent of %s; %s, or have its owner "
                            "grant the CREATE permission with setAcl",
                            path, remedy);
    else
        message = xasprintf("ZooKeeper denies access to %s; %s", config->root, remedy);
    check->on_complete(check, message);
}

/* Creating the root. */

static void on_creation_reply(struct batch *batch)
{
    struct root_check *check = batch->context;
    const struct op *create = check->root_op;
    if (create->result == STORE_ROLLED_BACK)
        create = batch_get_last_op(batch, OP_CREATE);
    bool is_parent_missing = create->result == STORE_NO_NODE;
    /* The cause is then the result for the first ancestor that is missing. The results for earlier
     * ones do not matter: an ACL may deny creating a znode that exists. */
    while (create->result == STORE_NO_NODE && create != batch->ops)
        create = create->prev;
    if (is_parent_missing || store_result_to_error(create->result).code)
        fail_for_op(check, create);
    else
        root_check_start(check);
}

static void create_root(struct root_check *check)
{
    struct batch *batch = batch_new();
    const char *root = check->connection->config->root;
    for (const char *slash = root; (slash = strchr(slash + 1, '/'));)
        batch_start_multi_at(batch_create(batch, 0, nullptr, "%.*s", (int)(slash - root), root));
    AUTO_BUFFER struct byte_buffer data = {};
    root_record_format(&(struct root_record){.state = ROOT_CURRENT}, &data);
    struct op *root_create = batch_create(batch, 0, &data, "%s", "");
    batch_start_multi_at(root_create);
    root_add_format_1_lockout(batch);
    check->root_op = root_create;
    send_batch(check, batch, on_creation_reply);
}

/* Migrating the root. */

static struct root_check *root_check_from_migration(struct migration *migration)
{
    return CONTAINER_OF(migration, struct root_check, migration);
}

static void send_migration_batch(struct migration *migration, struct batch *batch)
{
    pipeline_send_batch(root_check_from_migration(migration)->connection, batch);
}

static void log_migration_message(struct migration *migration, const char *message)
{
    const struct zookeeper_config *config =
        root_check_from_migration(migration)->connection->config;
    config->log(config->context, message);
}

static void on_migration_step_complete(struct migration *migration, const char *failure)
{
    struct root_check *check = root_check_from_migration(migration);
    if (failure)
        check->on_complete(check, failure);
    else
        root_check_start(check);
}

/* Reading the root. */

static void check_root_record(struct root_check *check, const struct op *read)
{
    AUTO_ROOT_RECORD struct root_record record = root_record_parse(&read->data);
    AUTO_FREE char *message = nullptr;
    if (root_record_validate(&record, check->connection->config->root, &message) ||
        record.state == ROOT_CURRENT) {
        check->on_complete(check, message);
        return;
    }
    check->has_started_migration = true;
    migration_start_step(&check->migration, &record, read->stat.version);
}

/* Lines of /zookeeper/config have the form `server.ID=HOST:PORT:PORT:ROLE`. */
static bool may_list_observers(const struct op *config_read)
{
    if (config_read->result != STORE_OK)
        return config_read->result != STORE_NO_NODE;
    return strstr(buffer_get_string(&config_read->data), ":observer") != nullptr;
}

static void on_read_reply(struct batch *batch)
{
    struct root_check *check = batch->context;
    const struct op *read = check->root_op;
    /* A failed connection completes no batch. */
    assert(!batch->is_connection_lost);
    check->connection->store->has_observers = may_list_observers(check->config_read);
    if (check->was_throttled) {
        root_check_start(check);
    } else if (check->is_session_local) {
        check->on_complete(check, "ZooKeeper refuses ephemeral znodes, as it has "
                                  "localSessionsEnabled=true without upgrading; set "
                                  "localSessionsUpgradingEnabled=true on every server");
    } else if (read->result == STORE_NO_NODE) {
        create_root(check);
    } else if (read->result != STORE_OK) {
        fail_for_op(check, read);
    } else if (check->is_root_public) {
        AUTO_FREE char *message =
            xasprintf("the znode %s is open to every client, so auth_file would protect nothing; "
                      "name a new root, or close this one with setAcl",
                      check->connection->config->root);
        check->on_complete(check, message);
    } else {
        check_root_record(check, read);
    }
}

static void handle_unbatched_response(struct root_check *check, int code)
{
    connection_check_response_code(check->connection, code);
    check->was_throttled |= code == ZTHROTTLEDOP;
}

static void on_upgrade_response(int code, const char *, const void *context)
{
    struct root_check *check = (struct root_check *)context;
    handle_unbatched_response(check, code);
    check->is_session_local = code == ZEPHEMERALONLOCALSESSION;
}

/* Any attempt to create an ephemeral znode upgrades a local session; this one fails for lack of a
 * parent. It is not a multi, in which a follower reports a refused upgrade as ZSESSIONEXPIRED. */
static void upgrade_session(struct root_check *check)
{
    AUTO_FREE char *path = xasprintf("%s/nonexistent/upgrade", check->connection->config->root);
    zoo_acreate(check->connection->handle, path, "", 0, &ZOO_OPEN_ACL_UNSAFE, ZOO_EPHEMERAL,
                on_upgrade_response, check);
}

static void on_acl_response(int code, struct ACL_vector *acl, struct Stat *, const void *context)
{
    struct root_check *check = (struct root_check *)context;
    handle_unbatched_response(check, code);
    for (int32_t i = 0; code == ZOK && i < acl->count; i++)
        if (strcmp(acl->data[i].id.scheme, "world") == 0)
            check->is_root_public = true;
}

void root_check_start(struct root_check *check)
{
    struct connection *connection = check->connection;
    assert(connection->is_established);
    check->is_root_public = check->is_session_local = check->was_throttled = false;
    if ((uint64_t)zoo_client_id(connection->handle)->client_id != connection->store->session)
        upgrade_session(check);
    if (connection->config->auth)
        zoo_aget_acl(connection->handle, connection->config->root, on_acl_response, check);
    struct batch *batch = batch_new();
    /* A deposed leader would respond to a sync, and serve reads from a stale tree. */
    batch_fence(batch);
    check->config_read = batch_get(batch, 0, "%s", ZOO_CONFIG_NODE);
    check->root_op = batch_get(batch, 0, "%s", "");
    send_batch(check, batch, on_read_reply);
}

bool root_check_cancel(struct root_check *check)
{
    if (!check->has_started_migration)
        return false;
    migration_cancel(&check->migration);
    bool has_progressed = !check->has_cancelled_migration ||
                          check->migration.commit_count != check->commit_count_at_cancel;
    check->has_cancelled_migration = true;
    check->commit_count_at_cancel = check->migration.commit_count;
    return has_progressed;
}

void root_check_init(struct root_check *check, struct connection *connection,
                     root_check_fn *on_complete)
{
    static const struct migration_callbacks callbacks = {
        .send = send_migration_batch,
        .log = log_migration_message,
        .on_step_complete = on_migration_step_complete,
    };
    *check = (struct root_check){
        .connection = connection,
        .on_complete = on_complete,
        .migration = {.callbacks = &callbacks, .root_path = connection->config->root},
    };
}
