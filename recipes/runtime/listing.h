/* The listing of a recipe's directory, such as `barriers`, as an object with that name. Concurrent
 * listings share one refresh. */
#pragma once

#include "recipes/runtime/call.h"

extern const struct recipe listing_recipe;

/* Returns one name a line, without the znodes whose names no mount could have created. */
call_fn listing_read;
