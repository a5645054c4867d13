#include "recipes/barrier/settings.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "recipes/barrier/paths.h"
#include "recipes/barrier/transaction.h"
#include "recipes/base/fields.h"
#include "recipes/base/names.h"

struct size_state {
    uint64_t requested_size;
};

bool barrier_reject_if_in_use(struct call *call, const char *description)
{
    assert(call->refresh_flags & REFRESH_MEMBER_LIST);
    const struct barrier *barrier = barrier_from_call(call);
    const struct member_list *member_list = &barrier->member_list;
    if (!member_list->count)
        return false;
    /* A leave from a round that is over returns before its multi is sent. */
    enum round_state state = barrier->record.state;
    bool may_have_left =
        state == ROUND_BROKEN || (state == ROUND_OPEN && !member_list->ticket_count);
    if (!may_have_left || !call_retry_if_recent(call))
        call_fail(call, EBUSY,
                  "%s while the barrier has members, such as %s; wait for them or remove them",
                  description, member_list->entries[0].name);
    return true;
}

[[nodiscard]] static bool reject_change_if_in_use(struct call *call)
{
    AUTO_FREE char *description =
        xasprintf("the size is %" PRIu64 ", and neither it nor expect can change",
                  barrier_from_call(call)->record.size);
    return barrier_reject_if_in_use(call, description);
}

/* `expect_lines` is empty for no list. */
static void change_settings(struct call *call, uint64_t size,
                            const struct byte_buffer *expect_lines, call_fn *on_commit)
{
    const struct barrier *barrier = barrier_from_call(call);
    /* Only a change needs the member list, so the first refresh did not read it. */
    if (!(call->refresh_flags & REFRESH_MEMBER_LIST) || !barrier->data_path) {
        call_refresh_then(call, REFRESH_MEMBER_LIST | REFRESH_REQUIRE_EXISTS, call->continuation);
        return;
    }
    if (reject_change_if_in_use(call))
        return;
    struct record record = barrier->record;
    record.size = size;
    record.expect_version =
        expect_lines->length ? store_get_random(call->object->runtime->store) >> 1 | 1 : 0;
    /* A long roster and a long list do not fit in one multi. */
    if (record_get_length(&record) + expect_lines->length > MULTI_MAX_BYTES - MULTI_FULL_BYTES)
        record_shorten_roster(&record, 1);
    struct batch *batch = call_begin_write(call, on_commit);
    transaction_add_record_update(barrier, batch, &record);
    batch_check(batch, barrier->member_list.tickets_stat.version, TICKETS_PATH, barrier->data_path);
    batch_set(batch, ANY_VERSION, expect_lines, EXPECT_PATH, barrier->data_path);
}

static void on_settings_committed(struct call *call)
{
    barrier_invalidate_record(barrier_from_call(call));
    call_succeed(call);
}

uint64_t barrier_get_required_size(const struct call *call)
{
    uint64_t size;
    bool is_valid = call->instance_name && parse_decimal(call->instance_name, &size) &&
                    size <= MAX_MEMBER_COUNT;
    return is_valid ? size : 0;
}

void barrier_find_size_directory(struct call *call)
{
    call_complete(call, barrier_get_required_size(call) ? 0 : ENOENT);
}

void barrier_store_required_size(struct call *call, call_fn *on_commit)
{
    const struct record *record = &barrier_from_call(call)->record;
    uint64_t size = barrier_get_required_size(call);
    if (record->expect_version)
        call_fail(call, EINVAL,
                  "expect has %" PRIu64 " names, so the size cannot be %" PRIu64
                  "; give that size or none, or empty expect",
                  record->size, size);
    else
        change_settings(call, size, &(struct byte_buffer){}, on_commit);
}

static void set_size(struct call *call)
{
    uint64_t size = CALL_STATE(call, struct size_state)->requested_size;
    if (barrier_from_call(call)->record.size == size)
        call_succeed(call);
    else
        change_settings(call, size, &(struct byte_buffer){}, on_settings_committed);
}

void barrier_write_size(struct call *call)
{
    AUTO_FREE char *value;
    if (call_fail_on_error(call, trim_value(&call->input, &value)))
        return;
    uint64_t *size = &CALL_STATE(call, struct size_state)->requested_size;
    /* A shell writes a blank first line in a write of its own. */
    if (!*value)
        call_succeed(call);
    else if (value[strspn(value, "0123456789")] || !value[strspn(value, "0")])
        call_fail(call, EINVAL, "size is a whole number from 1 to %zu; write one in digits",
                  (size_t)MAX_MEMBER_COUNT);
    else if (!parse_decimal(value, size) || *size > MAX_MEMBER_COUNT)
        call_complete_with(call, (struct error){ENOSPC, barrier_expect_limits.too_many_message});
    else
        call_refresh_then(call, REFRESH_FENCE | REFRESH_REQUIRE_EXISTS, set_size);
}

static void change_expect(struct call *call, bool is_append)
{
    const struct barrier *barrier = barrier_from_call(call);
    const char *stored_lines = barrier->expect.lines ? barrier->expect.lines->buffer.bytes : "";
    struct name_list_parser parser = {.limits = &barrier_expect_limits};
    struct error error =
        name_list_parse(&parser, stored_lines, is_append ? strlen(stored_lines) : 0);
    if (!error.code)
        error = name_list_parse(&parser, buffer_get_string(&call->input), call->input.length);
    if (error.code || strcmp(buffer_get_string(&parser.normalized), stored_lines) == 0)
        call_complete_with(call, error);
    else
        change_settings(call, parser.count ? parser.count : barrier->record.size,
                        &parser.normalized, on_settings_committed);
    name_list_parser_free(&parser);
}

static void replace_expect(struct call *call)
{
    change_expect(call, false);
}

void barrier_write_expect(struct call *call)
{
    call_refresh_then(call, REFRESH_FENCE | REFRESH_REQUIRE_EXISTS, replace_expect);
}

static void extend_expect(struct call *call)
{
    change_expect(call, true);
}

void barrier_append_expect(struct call *call)
{
    call_refresh_then(call, REFRESH_FENCE | REFRESH_REQUIRE_EXISTS, extend_expect);
}

static void check_no_members(struct call *call)
{
    if (!reject_change_if_in_use(call))
        call_succeed(call);
}

void barrier_check_expect_may_change(struct call *call)
{
    call_refresh_then(call, REFRESH_MEMBER_LIST | REFRESH_REQUIRE_EXISTS, check_no_members);
}
