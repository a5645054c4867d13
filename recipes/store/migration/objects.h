/* How each type of object is converted from format 1 to format 2.
 *
 * An object's last multi removes what identifies it as format 1, so an interrupted conversion can
 * be repeated, and a completed one writes nothing. An object that is not valid in format 1 is left
 * as it is: a mount reports it as corrupt, and rmdir deletes it. */
#pragma once

#include "recipes/store/migration/task.h"

constexpr size_t OBJECT_TYPE_COUNT = 3;

extern const struct object_type object_types[OBJECT_TYPE_COUNT];
