/* Recognises the temporary, probe and backup files that editors create beside the file that they
 * save. In a barrier or a gate, such a file would be a member or a hold. Swap and lock files need
 * no rule, since a name with a leading dot is invalid. */
#pragma once

#include "fs/core/handle.h"

enum temporary_file_class {
    TEMPORARY_FILE_NEVER,
    /* The open is that of a temporary file if it has O_EXCL, which OPEN does not show. */
    TEMPORARY_FILE_IF_EXCLUSIVE,
    TEMPORARY_FILE_ALWAYS,
};

/* `handle` must be opening a node that MKNOD has created. An open like that of touch(1) or flock(1)
 * is TEMPORARY_FILE_NEVER under any name. */
enum temporary_file_class classify_temporary_file(const struct handle *handle);

extern const struct error temporary_file_error;
