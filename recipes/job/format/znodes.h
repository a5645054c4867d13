/* The names of a job's znodes. The job's own znode, JOBS_ZNODE/NAME, holds its metadata. The others
 * are children of its data znode (see object_get_data_path()). docs/job-format.md describes them.
 */
#pragma once

#define JOBS_ZNODE "jobs"

/* Has the chunks of the item list as children; see metadata.h and item_list.h. */
#define LIST_ZNODE "list"
/* Has an empty child for each instance, which keeps names unique and counts them. Every join also
 * changes its version. */
#define NAMES_ZNODE "names"
/* Each has a child SESSION-ID for each mount with instances; see assignment.h and report.h. */
#define ASSIGNMENTS_ZNODE "assignments"
#define REPORTS_ZNODE "reports"
/* Holds the leader's session id, or nothing. */
#define LEADER_ZNODE "leader"
/* Has a child for each mark page, named by its index in decimal; see mark_page.h. */
#define MARKS_ZNODE "marks"
/* Has buckets of checkpoints as children. */
#define CHECKPOINTS_ZNODE "checkpoints"
