/* Item names, sets of slots, lists, and the records that a job stores. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "recipes/job/format/assignment.h"
#include "recipes/job/format/mark_page.h"
#include "recipes/job/format/metadata.h"
#include "recipes/job/format/report.h"
#include "recipes/store/batch.h"
#include "tests/unit/suite.h"

constexpr unsigned SEED_COUNT = 2000;
constexpr uint32_t SLOT_COUNT = 192;

static struct item item_from_string(const char *string)
{
    return (struct item){string, strlen(string)};
}

static struct byte_buffer buffer_from_string(const char *string)
{
    struct byte_buffer text = {};
    buffer_append_string(&text, string);
    return text;
}

START_TEST(the_hash_is_fnv_1a)
{
    ck_assert_uint_eq(item_hash(item_from_string("foobar")), 0x85944171f73967e8);
}
END_TEST

START_TEST(a_file_name_is_valid_and_leads_back_to_its_item)
{
    static const char *const pieces[] = {"/", "%", ".", "a", "~", "2F", "東", "🎉", " ", "\x80"};
    for (unsigned seed = 0; seed < SEED_COUNT; seed++) {
        unsigned state = seed;
        AUTO_BUFFER struct byte_buffer item = {};
        size_t piece_count = COUNT_OF(pieces) - seed % 2;
        for (unsigned i = 0; i <= seed % 200; i++)
            buffer_append_string(&item, pieces[(size_t)rand_r(&state) % piece_count]);
        struct file_name name = item_file_name(item_from_string(item.bytes));
        bool is_text = true;
        for (size_t offset = 0, size; seed % 2 && is_text && name.string[offset]; offset += size)
            is_text =
                (size = utf8_decode(name.string + offset, strlen(name.string + offset), &state));
        if (!is_text || validate_name(name.string).code ||
            file_name_hash(name.string) != item_hash(item_from_string(item.bytes)))
            ck_abort_msg("seed %u: %s", seed, name.string);
    }
}
END_TEST

START_TEST(only_a_name_past_255_bytes_is_shortened)
{
    char item[NAME_MAX_BYTES + 2] = {};
    memset(item, 'x', NAME_MAX_BYTES);
    struct file_name name = item_file_name(item_from_string(item));
    ck_assert_str_eq(name.string, item);
    item[NAME_MAX_BYTES] = 'x';
    name = item_file_name(item_from_string(item));
    ck_assert_ptr_eq(strstr(name.string, "%~"), name.string + NAME_MAX_BYTES - 18);
}
END_TEST

static struct slot_set generate_slots(unsigned *seed, uint64_t *bits)
{
    struct slot_set slots = {};
    int changes = 2 + rand_r(seed) % 60;
    bool is_member = rand_r(seed) % 2;
    for (uint32_t slot = 0; slot < SLOT_COUNT; slot++) {
        is_member ^= rand_r(seed) % changes == 0;
        if (is_member) {
            slot_set_append(&slots, slot, slot + 1);
            bits[slot / 64] |= (uint64_t)1 << slot % 64;
        }
    }
    return slots;
}

static bool sets_behave_like_bits(unsigned seed)
{
    uint64_t left_bits[SLOT_COUNT / 64] = {}, right_bits[SLOT_COUNT / 64] = {};
    AUTO_SLOT_SET struct slot_set left = generate_slots(&seed, left_bits);
    AUTO_SLOT_SET struct slot_set right = generate_slots(&seed, right_bits);
    AUTO_SLOT_SET struct slot_set sum = slot_set_copy(&left);
    AUTO_SLOT_SET struct slot_set difference = slot_set_copy(&left);
    slot_set_add(&sum, &right);
    slot_set_remove(&difference, &right);
    AUTO_SLOT_SET struct slot_set expected_sum = {};
    AUTO_SLOT_SET struct slot_set expected_rest = {};
    uint32_t common = 0;
    bool is_consistent = true;
    for (uint32_t slot = 0; slot < SLOT_COUNT; slot++) {
        bool in_left = bitmap_contains(left_bits, slot),
             in_right = bitmap_contains(right_bits, slot);
        slot_set_append(&expected_sum, slot, slot + (in_left || in_right));
        slot_set_append(&expected_rest, slot, slot + (in_left && !in_right));
        common += in_left && in_right;
        is_consistent &= slot_set_contains(&left, slot) == in_left;
    }
    is_consistent &= bitmap_count(left_bits, &right) == common;
    bitmap_clear(left_bits, &right);
    for (uint32_t slot = 0; slot < SLOT_COUNT; slot++)
        is_consistent &= bitmap_contains(left_bits, slot) == slot_set_contains(&difference, slot);

    AUTO_BUFFER struct byte_buffer text = {};
    AUTO_SLOT_SET struct slot_set parsed = {};
    AUTO_SLOT_SET struct slot_set iterated = {};
    slot_set_format(&left, &text);
    FOR_EACH_SLOT (iterator, &left)
        slot_set_append(&iterated, iterator.slot, iterator.slot + 1);
    return is_consistent && slot_set_equals(&sum, &expected_sum) &&
           slot_set_equals(&difference, &expected_rest) && slot_set_equals(&iterated, &left) &&
           slot_set_parse(&parsed, buffer_get_string(&text)) && slot_set_equals(&parsed, &left);
}

START_TEST(sets_of_slots_behave_like_bits)
{
    for (unsigned seed = 0; seed < SEED_COUNT; seed++)
        ck_assert_msg(sets_behave_like_bits(seed), "seed %u", seed);
}
END_TEST

static struct item_list *replace_list(struct item_list *old, const char *lines)
{
    struct byte_buffer text = buffer_from_string(lines);
    struct shared_buffer *shared_lines = shared_buffer_from(&text);
    struct item_list *list = item_list_create_next(old, shared_lines);
    shared_buffer_unref(shared_lines);
    item_list_free(old);
    return list;
}

START_TEST(an_item_keeps_its_slot_only_while_it_stays_listed)
{
    struct item_list *list =
        replace_list(replace_list(item_list_create_empty(), "a\nb\nc\n"), "new\nc\na\nmore\n");
    ck_assert_uint_eq(item_list_find_file(list, "a"), 0);
    ck_assert_uint_eq(item_list_find_file(list, "new"), 1);
    ck_assert_uint_eq(item_list_find_file(list, "c"), 2);
    ck_assert_uint_eq(item_list_find_file(list, "more"), 3);
    ck_assert_uint_eq(item_list_find_file(list, "b"), NO_SLOT);
    ck_assert(item_list_is_slot_unchanged(list, 0, 1) && !item_list_is_slot_unchanged(list, 1, 1));

    list = replace_list(replace_list(list, "c\n"), "a\nc\n");
    ck_assert_uint_eq(item_list_find_file(list, "a"), 0);
    ck_assert(!item_list_is_slot_unchanged(list, 0, 2) && item_list_is_slot_unchanged(list, 2, 1));

    struct byte_buffer stored = buffer_from_string(list->lines->buffer.bytes);
    item_list_format_layout(list, &stored);
    ck_assert_str_eq(stored.bytes, "a\nc\n\n0 1 4\n2 1 1\n");
    struct item_list *parsed = item_list_parse(&stored, list->generation);
    ck_assert_str_eq(parsed->lines->buffer.bytes, "a\nc\n");
    ck_assert_mem_eq(parsed->entries, list->entries, 3 * sizeof *list->entries);
    item_list_free(parsed);
    item_list_free(list);
}
END_TEST

START_TEST(a_corrupt_list_is_refused)
{
    static const char *const lists[] = {
        "",
        "a\n",
        "a\n\n",
        "a\n\n0 2 1\n",
        "a\na\n\n0 2 1\n",
        "a\n\n0 1 2",
        "a\n\n0 1 0\n",
        "\t\n\n0 1 1\n",
        "a\n\n100000 1 1\n",
        "a\nb\n\n0 1 1\n0 1 1\n",
    };
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        struct byte_buffer stored = buffer_from_string(lists[i]);
        ck_assert_msg(!item_list_parse(&stored, 1), "%s", lists[i]);
    }
}
END_TEST

START_TEST(records_are_written_as_they_were_read)
{
    AUTO_BUFFER struct byte_buffer input =
        buffer_from_string("id 00000000000000a1\nrun 7\nlist 2-00000000000000ff-3\n"
                           "bytes 11\npages 1\n");
    AUTO_BUFFER struct byte_buffer output = {};
    struct job_metadata metadata;
    ck_assert(!metadata_parse(&metadata, &input).code);
    metadata_format(&metadata, &output);
    ck_assert_str_eq(output.bytes, input.bytes);

    buffer_resize(&input, 0);
    buffer_resize(&output, 0);
    buffer_append_string(&input, "list 2\nfinished 0 3 7\nfailed 3 1 7\nfinished 127 1 6\n");
    struct mark_page page;
    ck_assert(!mark_page_parse(&page, &input).code);
    mark_page_format(&page, &output);
    ck_assert_str_eq(output.bytes, input.bytes);

    buffer_resize(&input, 0);
    buffer_resize(&output, 0);
    buffer_append_string(
        &input,
        "list 2\nhost h\ntombstone 00000000000000ab\ninstance 4 two words\ndraining\nidle\n"
        "slots 0+a,1\ninstance 9 b\nrequests_work\nidle_worker\nyield_requested\ntarget_count "
        "0\nstealer_count 2\n");
    AUTO_ASSIGNMENT struct assignment assignment = {};
    ck_assert(!assignment_parse(&assignment, &input).code);
    AUTO_ASSIGNMENT struct assignment copy = assignment_copy(&assignment);
    ck_assert(assignments_are_equal(&assignment, &copy));
    assignment_format(&copy, &output);
    ck_assert_str_eq(output.bytes, input.bytes);
}
END_TEST

START_TEST(unknown_keys_are_written_back)
{
    AUTO_BUFFER struct byte_buffer output = {};
    AUTO_BUFFER struct byte_buffer metadata_data =
        buffer_from_string("id 00000000000000a1\nrun 7\nnew 1 2\n");
    AUTO_METADATA struct job_metadata metadata;
    ck_assert(!metadata_parse(&metadata, &metadata_data).code);
    metadata_format(&metadata, &output);
    ck_assert_str_eq(output.bytes, metadata_data.bytes);

    buffer_free(&output);
    AUTO_BUFFER struct byte_buffer page_data = buffer_from_string("list 2\nfinished 0 3 7\nnew\n");
    AUTO_MARK_PAGE struct mark_page page;
    ck_assert(!mark_page_parse(&page, &page_data).code);
    mark_page_format(&page, &output);
    ck_assert_str_eq(output.bytes, page_data.bytes);

    buffer_free(&output);
    AUTO_BUFFER struct byte_buffer assignment_data = buffer_from_string(
        "list 2\nhost h\nnew top\ninstance 1 a\nnew a\ninstance 2 b\nslots 0\nmode new\nnew b\n");
    AUTO_ASSIGNMENT struct assignment assignment = {};
    ck_assert(!assignment_parse(&assignment, &assignment_data).code);
    AUTO_ASSIGNMENT struct assignment copy = assignment_copy(&assignment);
    assignment_remove_entry(&copy, 0);
    assignment_format(&copy, &output);
    ck_assert_str_eq(output.bytes,
                     "list 2\nhost h\nnew top\ninstance 2 b\nslots 0\nmode new\nnew b\n");
}
END_TEST

START_TEST(a_record_that_requires_a_feature_is_unsupported)
{
    AUTO_BUFFER struct byte_buffer data =
        buffer_from_string("list x\ninstance 1 a\nrequires new\n");
    AUTO_METADATA struct job_metadata metadata = {};
    AUTO_MARK_PAGE struct mark_page page = {};
    AUTO_ASSIGNMENT struct assignment assignment = {};
    AUTO_REPORT struct status_report report = {};
    ck_assert_int_eq(metadata_parse(&metadata, &data).code, EPROTONOSUPPORT);
    ck_assert_int_eq(mark_page_parse(&page, &data).code, EPROTONOSUPPORT);
    ck_assert_int_eq(assignment_parse(&assignment, &data).code, EPROTONOSUPPORT);
    ck_assert_int_eq(report_parse(&report, &data).code, EPROTONOSUPPORT);
}
END_TEST

START_TEST(a_report_keeps_only_its_valid_fields)
{
    AUTO_BUFFER struct byte_buffer data = buffer_from_string(
        "assignment 9\nlist 2\nclaimed 0+2\nrevoking 1,x\nnew\ntokens 7*2\ntokens\n");
    AUTO_REPORT struct status_report report = {};
    ck_assert(!report_parse(&report, &data).code);
    AUTO_BUFFER struct byte_buffer output = {};
    report_format(&report, &output);
    ck_assert_str_eq(output.bytes, "assignment 9\nlist 2\nclaimed 0+2\ntokens 7*2\ntokens\n");
}
END_TEST

START_TEST(corrupt_records_are_refused)
{
    static const char *const records[] = {
        "nonsense",
        "id 1\nrun 0\nlist x\nhost h\n",
        "id 1\nrun 1\npages 783\n",
        "list 1\nfinished 100 29 1\nhost h\ninstance 1 .a\n",
        "list 1\nfailed 0 1 0\nhost h\ninstance 1 a\nslots 186a0\n",
        "host h\ninstance 1 a\nslots 0+fffffffffffffffff\n",
        "host h\ninstance 1 a\nslots 0,,1\n",
    };
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        AUTO_BUFFER struct byte_buffer data = buffer_from_string(records[i]);
        AUTO_METADATA struct job_metadata metadata = {};
        AUTO_MARK_PAGE struct mark_page page = {};
        AUTO_ASSIGNMENT struct assignment assignment = {};
        ck_assert_msg(metadata_parse(&metadata, &data).code && mark_page_parse(&page, &data).code &&
                          assignment_parse(&assignment, &data).code,
                      "%s", records[i]);
    }
}
END_TEST

START_TEST(the_largest_assignment_leaves_room_in_a_multi)
{
    char name[NAME_MAX_BYTES + 1] = {};
    memset(name, 'n', NAME_MAX_BYTES);
    AUTO_ASSIGNMENT struct assignment assignment = {.generation = INT64_MAX};
    memcpy(assignment.host, name, sizeof name);
    for (uint64_t i = 0; i < ASSIGNMENT_MAX_TOMBSTONES; i++)
        assignment_add_tombstone(&assignment, i);
    for (uint32_t i = 0; i < JOB_MAX_INSTANCES; i++) {
        struct assignment_entry *entry = assignment_add_entry(&assignment, name, UINT64_MAX);
        entry->mode = JOB_MODE_SCHEDULE;
        entry->is_draining = entry->has_idle_worker = entry->is_yield_requested = true;
        entry->steal_state = STEAL_REQUESTS_WORK;
        entry->target_count = entry->stealer_count = JOB_MAX_ITEMS / JOB_MAX_INSTANCES;
        for (uint32_t slot = i; slot < JOB_MAX_ITEMS; slot += JOB_MAX_INSTANCES)
            slot_set_append(&entry->slots, slot, slot + 1);
    }
    AUTO_BUFFER struct byte_buffer data = {};
    assignment_format(&assignment, &data);
    /* The difference of the multi creates and deletes instance names. */
    ck_assert_uint_lt(data.length, MULTI_MAX_BYTES - MULTI_FULL_BYTES * 9 / 8);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("job records");
    TCase *tests = tcase_create("job records");
    tcase_add_test(tests, the_hash_is_fnv_1a);
    tcase_add_test(tests, a_file_name_is_valid_and_leads_back_to_its_item);
    tcase_add_test(tests, only_a_name_past_255_bytes_is_shortened);
    tcase_add_test(tests, sets_of_slots_behave_like_bits);
    tcase_add_test(tests, an_item_keeps_its_slot_only_while_it_stays_listed);
    tcase_add_test(tests, a_corrupt_list_is_refused);
    tcase_add_test(tests, records_are_written_as_they_were_read);
    tcase_add_test(tests, unknown_keys_are_written_back);
    tcase_add_test(tests, a_record_that_requires_a_feature_is_unsupported);
    tcase_add_test(tests, a_report_keeps_only_its_valid_fields);
    tcase_add_test(tests, corrupt_records_are_refused);
    tcase_add_test(tests, the_largest_assignment_leaves_room_in_a_multi);
    suite_add_tcase(suite, tests);
    return suite;
}
