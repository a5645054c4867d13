/* The root of the namespace. To serve another recipe, add its table as a file in this directory,
 * and name it in root.c's `top_specs` and `served_recipes`. */
#pragma once

#include "fs/core/file_spec.h"

extern const struct file_spec root_spec;
/* nullptr-terminated. */
extern const struct recipe *const served_recipes[];
