/* The znodes under a barrier's data znode. Each _PATH is a printf pattern whose first argument is
 * `barrier->data_path`. */
#pragma once

#define NAMES_ZNODE "names"
#define TICKETS_ZNODE "tickets"
#define EXPECT_ZNODE "expect"
#define NOTIFY_ZNODE "notify"

/* One child for each member, named by encode_znode_name(). */
#define NAMES_PATH "%s/" NAMES_ZNODE
#define NAME_PATH NAMES_PATH "/%s"
/* One sequential child, SESSION.NAME.SEQUENCE, for each member that has not finished. Every multi
 * that adds or removes a name or a ticket also writes TICKETS_PATH, which changes its version. */
#define TICKETS_PATH "%s/" TICKETS_ZNODE
#define TICKET_PATH TICKETS_PATH "/%s"
/* The `expect` list, one name a line. */
#define EXPECT_PATH "%s/" EXPECT_ZNODE
/* See watch.h. The child exists only inside a multi. */
#define NOTIFY_PATH "%s/" NOTIFY_ZNODE
#define NOTIFY_CHILD_PATH NOTIFY_PATH "/transition"
