/* Measures heap usage, to attribute a leak to one schedule, with or without AddressSanitizer. */
#pragma once

#include <stddef.h>

/* Returns the allocated bytes under AddressSanitizer, and the allocated blocks otherwise. */
size_t get_heap_usage(void);
