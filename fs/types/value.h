/* Files whose behaviour follows from the calls in their spec: reports (`read` or `render`), single
 * values (`write`, which every write(2) invokes with the whole value so far), and files that are
 * only created or locked. */
#pragma once

#include "fs/core/file_type.h"

extern const struct file_type value_file_type;
