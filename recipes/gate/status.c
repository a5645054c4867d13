#include "recipes/gate/status.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "recipes/gate/locks.h"
#include "recipes/gate/state.h"

static void complete_lookup(struct call *call)
{
    if (!gate_fail_if_unreadable(call))
        call_complete(call, hold_find(gate_from_call(call), call->entry_name) ? 0 : ENOENT);
}

void gate_find_hold(struct call *call)
{
    call_refresh_then(call, REFRESH_HOLDS, complete_lookup);
}

static void return_listing(struct call *call)
{
    if (call->object->error.code != EBADMSG && call_fail_if_unavailable(call))
        return;
    struct byte_buffer listing = {};
    for (const struct hold *hold = gate_from_call(call)->holds; hold; hold = hold->hh.next)
        buffer_append_line(&listing, hold->name);
    call_return_output(call, &listing);
}

void gate_list_holds(struct call *call)
{
    call_refresh_then(call, REFRESH_HOLDS, return_listing);
}

static const char *get_host(const struct hold *hold)
{
    return hold->record.host ? hold->record.host : "-";
}

static void return_host(struct call *call)
{
    if (gate_fail_if_unreadable(call))
        return;
    const struct hold *hold = hold_find(gate_from_call(call), call->entry_name);
    if (!hold) {
        call_complete(call, ENOENT);
        return;
    }
    struct byte_buffer line = {};
    buffer_append_line(&line, get_host(hold));
    call_return_output(call, &line);
}

void gate_read_hold(struct call *call)
{
    call_refresh_then(call, REFRESH_OWNERS, return_host);
}

static int compare_by_name(const struct hold *left, const struct hold *right)
{
    return strverscmp(left->name, right->name);
}

static void return_status(struct call *call)
{
    static const char *const state_names[] = {
        [HOLD_HELD] = "held", [HOLD_LOCKED] = "locked", [HOLD_ABANDONED] = "abandoned"};
    struct gate *gate = gate_from_call(call);
    HASH_SORT(gate->holds, compare_by_name);
    AUTO_BUFFER struct byte_buffer hold_lines = {};
    const char *gate_state = gate->holds ? "shut" : "open";
    for (const struct hold *hold = gate->holds; hold; hold = hold->hh.next) {
        enum hold_state state = hold_get_state(gate, hold);
        if (state == HOLD_ABANDONED)
            gate_state = state_names[state];
        buffer_printf(&hold_lines, "hold %s\t%s\t%s\t%" PRId64 "\n", hold->name, state_names[state],
                      get_host(hold), hold->stat.modified_ms);
    }
    struct byte_buffer status = {};
    buffer_printf(&status, "kind gate\nstate %s\n%s", gate_state, buffer_get_string(&hold_lines));
    call_return_output(call, &status);
}

void gate_read_status(struct call *call)
{
    call_refresh_then(call, REFRESH_OWNERS | REFRESH_REQUIRE_EXISTS, return_status);
}
