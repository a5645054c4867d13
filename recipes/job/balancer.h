/* How many items each instance should own, as pure functions of counts. Each function sets every
 * `target` in `loads`. A tie goes to the element that comes first. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct instance_load {
    /* Input: the instance's pending items, and how many it was last directed to keep. */
    uint32_t load, previous_target;
    /* Output. */
    uint32_t target;
};

/* The targets add up to `total`, differ by at most one, and take the fewest items from any
 * instance. Repeating the call while the loads move towards those targets changes none of them. */
void balance_evenly(struct instance_load *loads, size_t count, uint32_t total);
/* Distributes `extra` items among the least loaded instances, and takes none from any. */
void balance_extra(struct instance_load *loads, size_t count, uint32_t extra);
/* Here a target is the number of stealers with which the instance splits its load. Each stealer
 * goes where it gets the most items, and one that would get none is left out. */
void balance_stealers(struct instance_load *loads, size_t count, uint32_t stealer_count);
