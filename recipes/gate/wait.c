#include "recipes/gate/wait.h"

#include <errno.h>

#include "recipes/gate/locks.h"
#include "recipes/gate/state.h"

struct gate_wait {
    /* The gate's `children_zxid` when the call found it shut. */
    int64_t shut_zxid;
};

static void return_open(struct call *call)
{
    struct byte_buffer output = {};
    buffer_append_line(&output, "open");
    call_return_output(call, &output);
}

/* The waiters are in ascending order of `shut_zxid`. */
static void release_waiters_before(struct gate *gate, int64_t open_zxid)
{
    while (gate->waiters && CALL_STATE(gate->waiters, struct gate_wait)->shut_zxid < open_zxid)
        return_open(gate->waiters);
}

void gate_release_all_waiters(struct gate *gate)
{
    release_waiters_before(gate, INT64_MAX);
}

void gate_release_waiters(struct gate *gate)
{
    release_waiters_before(gate, gate->stat.child_count ? gate->record.last_open_zxid : INT64_MAX);
}

static const struct hold *find_abandoned_hold(const struct gate *gate)
{
    const struct hold *hold = gate->holds;
    while (hold && hold_get_state(gate, hold) != HOLD_ABANDONED)
        hold = hold->hh.next;
    return hold;
}

static void fail_for_abandoned_hold(struct call *call, const struct hold *hold)
{
    call_fail(call, EOWNERDEAD,
              "the process on %s that had locked the hold %s is gone; finish its work, then remove "
              "the hold or lock it again",
              hold->record.host, hold->name);
}

void gate_fail_waiters_if_abandoned(struct gate *gate)
{
    const struct hold *hold = gate->waiters ? find_abandoned_hold(gate) : nullptr;
    while (hold && gate->waiters)
        fail_for_abandoned_hold(gate->waiters, hold);
}

static void begin_wait(struct call *call)
{
    struct gate *gate = gate_from_call(call);
    CALL_STATE(call, struct gate_wait)->shut_zxid = gate->stat.children_zxid;
    const struct hold *abandoned_hold = find_abandoned_hold(gate);
    if (!gate->stat.child_count)
        return_open(call);
    else if (abandoned_hold)
        fail_for_abandoned_hold(call, abandoned_hold);
    else
        call_wait(call, &gate->waiters);
}

void gate_wait_ready(struct call *call)
{
    call_refresh_then(call, REFRESH_FENCE | REFRESH_OWNERS | REFRESH_REQUIRE_EXISTS, begin_wait);
}
