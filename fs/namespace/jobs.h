/* The `jobs` directory, and the files of each job in it. */
#pragma once

#include "fs/core/file_spec.h"

extern const struct file_spec jobs_specs[];
