/* Gates. A gate is shut while its znode has children, called holds, whichever client created them.
 * This header gathers the operations; in each, `entry_name` is a hold's name. */
#pragma once

#include "recipes/gate/holds.h"
#include "recipes/gate/locks.h"
#include "recipes/gate/status.h"
#include "recipes/gate/wait.h"

extern const struct recipe gate_recipe;
