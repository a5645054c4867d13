#include "fs/cli/work/event.h"

#include <string.h>

#include "recipes/base/fields.h"

static const char *const names[] = {
    [EVENT_GRANT] = "grant", [EVENT_REVOKE] = "revoke", [EVENT_LOST] = "lost",
    [EVENT_CLAIM] = "claim", [EVENT_LEASE] = "lease",
};

bool event_parse_next(char **cursor, struct event *event)
{
    if (!strchr(*cursor, '\n'))
        return false;
    char *fields = strsep(cursor, "\n");
    const char *name = strsep(&fields, "\t"), *number = strsep(&fields, "\t");
    *event = (struct event){.file = strsep(&fields, "\t")};
    event->detail = strsep(&fields, "\t");
    if (!number || !parse_decimal(number, &event->number))
        return true;
    for (enum event_kind kind = EVENT_GRANT; kind < COUNT_OF(names); kind++)
        if (strcmp(name, names[kind]) == 0 && (event->detail || kind == EVENT_LEASE))
            event->kind = kind;
    return true;
}
