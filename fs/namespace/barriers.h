/* The `barriers` directory, and the files of each barrier in it. */
#pragma once

#include "fs/core/file_spec.h"

extern const struct file_spec barriers_specs[];
