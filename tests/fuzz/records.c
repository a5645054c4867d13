/* The records that a barrier's and a gate's znodes hold. */
#include "recipes/barrier/expect.h"
#include "recipes/barrier/record.h"
#include "recipes/gate/record.h"
#include "tests/fuzz/fuzz.h"

static bool copy_barrier_record(const struct byte_buffer *data, struct byte_buffer *copy)
{
    struct record record;
    if (barrier_record_parse(&record, data).code)
        return false;
    record_format(&record, copy);
    record_free(&record);
    return true;
}

static bool copy_expect_list(const struct byte_buffer *data, struct byte_buffer *copy)
{
    struct expect_list expect = {};
    bool is_valid = expect_list_parse(&expect, 1, 2, data);
    for (size_t i = 0; i < expect.count; i++)
        buffer_append_line(copy, expect.entries[i].name);
    expect_list_free(&expect);
    return is_valid;
}

static bool copy_gate_record(const struct byte_buffer *data, struct byte_buffer *copy)
{
    struct gate_record record = {};
    bool is_valid = !gate_record_parse(&record, data).code;
    gate_record_format(&record, copy);
    gate_record_free(&record);
    return is_valid;
}

/* Any data is a valid hold record. Only its lock fields must survive a rewrite. */
static bool copy_hold_record(const struct byte_buffer *data, struct byte_buffer *copy)
{
    struct hold_record record = {};
    hold_record_parse(&record, data);
    CHECK(!record.host || is_printable(record.host, ""));
    struct hold_record renamed = record;
    renamed.host = "host";
    hold_record_format(&renamed, copy);
    hold_record_free(&record);
    return true;
}

void fuzz(const struct byte_buffer *input)
{
    check_copy(copy_barrier_record, input);
    check_copy(copy_expect_list, input);
    check_copy(copy_gate_record, input);
    check_copy(copy_hold_record, input);
}
