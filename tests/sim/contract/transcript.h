/* Differential testing: sends random batches from two clients, and records all replies and watch
 * events as text that is comparable between backends. */
#pragma once

#include "tests/sim/contract/test_client.h"

/* Returns the transcript of `batch_count` batches generated from `seed`. The caller frees it. */
char *record_transcript(const struct backend *backend, unsigned seed, size_t batch_count);
