#include "recipes/gate/state.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "recipes/base/names.h"

bool gate_is_active(const struct gate *gate)
{
    return gate->waiters || gate->lock_waiters || gate->locks || gate->needs_unlock_write;
}

bool gate_is_unreadable(const struct gate *gate)
{
    return gate->object.error.code && gate->object.error.code != EBADMSG;
}

bool gate_fail_if_unreadable(struct call *call)
{
    return gate_is_unreadable(gate_from_call(call)) && call_fail_if_unavailable(call);
}

struct hold *hold_find(const struct gate *gate, const char *name)
{
    struct hold *hold;
    HASH_FIND_STR(gate->holds, name, hold);
    return hold;
}

/* Another client's hold shuts the gate even if no file could have its name. */
char *hold_name_from_znode(const char *znode)
{
    char *name = decode_canonical_znode_name(znode, validate_member_name);
    if (name)
        return name;
    unsigned hash;
    HASH_VALUE(znode, (unsigned)strlen(znode), hash);
    return xasprintf("foreign-%08x", hash);
}

struct hold *hold_get_or_create(struct gate *gate, const char *znode)
{
    char *name = hold_name_from_znode(znode);
    struct hold *hold = hold_find(gate, name);
    if (hold) {
        free(name);
        return hold;
    }
    hold = xcalloc(1, sizeof *hold);
    *hold = (struct hold){.name = name, .znode = xstrdup(znode)};
    HASH_ADD_KEYPTR(hh, gate->holds, name, strlen(name), hold);
    gate->name_bytes += strlen(name);
    return hold;
}

void hold_free(struct gate *gate, struct hold *hold)
{
    assert(gate->holds && gate->name_bytes >= strlen(hold->name));
    gate->name_bytes -= strlen(hold->name);
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference,clang-analyzer-unix.Malloc)
    HASH_DEL(gate->holds, hold);
    free(hold->name);
    free(hold->znode);
    hold_record_free(&hold->record);
    free(hold);
}

void gate_clear_holds(struct gate *gate)
{
    struct hold *hold, *next;
    HASH_ITER (hh, gate->holds, hold, next)
        hold_free(gate, hold);
    gate->is_listed = gate->is_watched = false;
}

bool gate_retry_if_cache_invalid(struct call *call)
{
    /* A call that joins the multi being built shares the cache that it was begun from. */
    if (gate_from_call(call)->is_cache_valid || call->object->writes)
        return false;
    call_retry(call);
    return true;
}

struct batch *gate_begin_write(struct call *call, call_fn *on_commit)
{
    gate_from_call(call)->is_cache_valid = false;
    return call_begin_write(call, on_commit);
}

void gate_add_record_update(const struct gate *gate, struct batch *batch, int64_t last_open_zxid)
{
    struct gate_record record = gate->record;
    record.last_open_zxid = last_open_zxid;
    AUTO_BUFFER struct byte_buffer data = {};
    gate_record_format(&record, &data);
    batch_set(batch, gate->stat.version, &data, "%s", gate->object.path);
}
