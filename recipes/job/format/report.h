/* A status report: the tokens and claims that only an assignment's own mount knows. Only that mount
 * writes it, always from scratch. No grant depends on a report, so an invalid field is skipped.
 *
 *     assignment ZXID        the version of the assignment that it describes
 *     list GENERATION        the item list to which its slots refer
 *     claimed SLOTS          optional
 *     revoking SLOTS         optional; the claimed slots whose grant has been revoked
 *     tokens TOKEN*COUNT...  one line for each entry of the assignment, covering its slots in order
 */
#pragma once

#include "recipes/base/error.h"
#include "recipes/job/format/slot_set.h"

struct status_report {
    /* 0 in a report that was never written. */
    int64_t assignment_zxid;
    uint64_t generation;
    struct slot_set claimed_slots, revoking_slots;
    /* The value of each `tokens` line, followed by a newline. */
    struct byte_buffer token_lines;
};

#define AUTO_REPORT __attribute__((cleanup(report_free)))

void report_format(const struct status_report *report, struct byte_buffer *data);
/* Fills an empty `report`. The only error is unsupported_record_error. */
struct error report_parse(struct status_report *report, const struct byte_buffer *data);
/* Leaves `report` empty. */
void report_free(struct status_report *report);
