/* The root record, and the records of format 1 that the migration reads. */
#include "recipes/store/migration/records.h"
#include "recipes/store/root_record.h"
#include "tests/fuzz/fuzz.h"

static void check_root_record(const struct byte_buffer *input)
{
    AUTO_ROOT_RECORD struct root_record record = root_record_parse(input);
    AUTO_FREE char *message = nullptr;
    if (root_record_validate(&record, "/root", &message)) {
        CHECK(is_printable(message, ""));
        return;
    }
    CHECK(!input->length || strncmp(input->bytes, "format ", 7) == 0);
    static const enum root_state written_states[] = {ROOT_MIGRATING, ROOT_CURRENT};
    for (size_t i = 0; i < COUNT_OF(written_states); i++) {
        record.state = written_states[i];
        AUTO_BUFFER struct byte_buffer data = {};
        root_record_format(&record, &data);
        AUTO_ROOT_RECORD struct root_record reparsed = root_record_parse(&data);
        CHECK(reparsed.state == record.state);
        CHECK(buffer_equals(&reparsed.unknown_lines, &record.unknown_lines));
    }
}

/* A second conversion must change nothing. */
static void check_barrier_record(const struct byte_buffer *input)
{
    AUTO_BUFFER struct byte_buffer first = {}, second = {};
    uint64_t first_id, second_id;
    if (!convert_barrier_record(input, &first_id, &first))
        return;
    CHECK(convert_barrier_record(&first, &second_id, &second));
    CHECK(first_id && first_id == second_id && buffer_equals(&first, &second));
}

static void check_gate_record(const struct byte_buffer *input)
{
    AUTO_BUFFER struct byte_buffer first = {}, second = {};
    if (convert_gate_record(input, 1000, &first))
        CHECK(!convert_gate_record(&first, 1000, &second));
}

void fuzz(const struct byte_buffer *input)
{
    check_root_record(input);
    check_barrier_record(input);
    check_gate_record(input);
    struct job_identity job;
    if (parse_job_identity(input, &job))
        CHECK(job.id && (!job.is_removed || strstr(input->bytes, "removed")));
}
