/* The `gates` directory, and the files of each gate in it. */
#pragma once

#include "fs/core/file_spec.h"

extern const struct file_spec gates_specs[];
