#include "fs/types/temporary_file.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>

const struct error temporary_file_error = {
    EPERM, "an editor's temporary or backup file would count as a member or a hold; write the "
           "setting in place, or use touch if this is a member or a hold"};

static bool matches_pattern(const char *name, const char *pattern)
{
    return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

/* Six letters or digits are the random part of a name from mkstemp(3). */
constexpr char COPY_SUFFIX_PATTERN[] =
    "@(tmp|temp|bak|backup|orig|new|old|save|swp|[[:alnum:]][[:alnum:]][[:alnum:]]"
    "[[:alnum:]][[:alnum:]][[:alnum:]])?(.+([0-9]))";

/* Such as size.tmp, expect.orig and size.save.1, but not size.1 or abort.example.com. */
static bool is_derived_from_setting(const struct node *node)
{
    for (const struct file_spec *spec = node->parent->spec->children; spec->name; spec++) {
        AUTO_FREE char *pattern =
            spec->write ? xasprintf("%s.%s", spec->name, COPY_SUFFIX_PATTERN) : nullptr;
        if (pattern && matches_pattern(node->name, pattern))
            return true;
    }
    return false;
}

enum temporary_file_class classify_temporary_file(const struct handle *handle)
{
    const struct node *node = handle->node;
    if (!handle_may_write_content(handle))
        return TEMPORARY_FILE_NEVER;
    bool is_private = node->creation_mode == (S_IRUSR | S_IWUSR);
    if (matches_pattern(node->name, "*~") || matches_pattern(node->name, "#*#") ||
        (is_private && matches_pattern(node->name, "*.tmp")) || is_derived_from_setting(node))
        return TEMPORARY_FILE_ALWAYS;
    /* mkstemp(3) and its equivalents; and vim, which probes the directory with a file "4913". */
    if ((is_private && handle_is_open_for_reading(handle)) || handle->flags & O_NOFOLLOW)
        return TEMPORARY_FILE_IF_EXCLUSIVE;
    return TEMPORARY_FILE_NEVER;
}
