#include "recipes/gate/lifecycle.h"

#include <errno.h>

#include "recipes/gate/state.h"
#include "recipes/runtime/delete_tree.h"

static void on_create_committed(struct call *call)
{
    call->object->exists = true;
    call_succeed(call);
}

/* A gate has no id, so after a lost reply any existing gate counts as this call's. */
static void create_gate(struct call *call)
{
    if (gate_retry_if_cache_invalid(call))
        return;
    if (call->object->exists)
        call_complete(call, call->is_outcome_unknown ? 0 : EEXIST);
    else
        batch_create(gate_begin_write(call, on_create_committed), 0, nullptr, "%s",
                     call->object->path);
}

void gate_create(struct call *call)
{
    call_refresh_then(call, 0, create_gate);
}

struct gate_removal {
    /* Of the gate that the call has tried to delete. */
    int64_t created_zxid;
};

static void on_remove_committed(struct call *call)
{
    call->object->exists = false;
    call_succeed(call);
}

static void remove_gate(struct call *call)
{
    const struct gate *gate = gate_from_call(call);
    struct gate_removal *removal = CALL_STATE(call, struct gate_removal);
    if (gate_retry_if_cache_invalid(call))
        return;
    if (call->object->error.code == EBADMSG) {
        delete_object_tree(call);
    } else if (call->is_outcome_unknown && removal->created_zxid != gate->stat.created_zxid) {
        call_succeed(call);
    } else if (call_fail_if_unavailable(call)) {
        return;
    } else if (gate->stat.child_count) {
        call_fail(call, EBUSY, "it cannot be removed while it has holds; remove those first");
    } else {
        removal->created_zxid = gate->stat.created_zxid;
        batch_delete(gate_begin_write(call, on_remove_committed), ANY_VERSION, "%s",
                     call->object->path);
    }
}

void gate_remove(struct call *call)
{
    call_refresh_then(call, 0, remove_gate);
}
