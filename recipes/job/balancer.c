#include "recipes/job/balancer.h"

#include <stdlib.h>
#include <sys/param.h>

#include "recipes/base/memory.h"

/* Descending. Items beyond `previous_target` count as given up already; otherwise the remainder of
 * the division would go to the instances that are slowest to give theirs up. */
static int compare_by_load(const void *left_element, const void *right_element)
{
    const struct instance_load *left = *(struct instance_load *const *)left_element,
                               *right = *(struct instance_load *const *)right_element;
    uint32_t left_kept = MIN(left->load, left->previous_target),
             right_kept = MIN(right->load, right->previous_target);
    if (left_kept != right_kept)
        return left_kept > right_kept ? -1 : 1;
    if (left->load != right->load)
        return left->load > right->load ? -1 : 1;
    return (left > right) - (left < right);
}

void balance_evenly(struct instance_load *loads, size_t count, uint32_t total)
{
    AUTO_FREE struct instance_load **ranked = xcalloc(count, sizeof *ranked);
    for (size_t i = 0; i < count; i++)
        ranked[i] = &loads[i];
    qsort(ranked, count, sizeof *ranked, compare_by_load);
    for (size_t i = 0; i < count; i++)
        ranked[i]->target = (uint32_t)(total / count + (i < total % count));
}

/* How many items it takes to raise every load to at least `level`. */
static uint64_t count_shortfall(const struct instance_load *loads, size_t count, uint64_t level)
{
    uint64_t shortfall = 0;
    for (size_t i = 0; i < count; i++)
        shortfall += level - MIN(level, loads[i].load);
    return shortfall;
}

void balance_extra(struct instance_load *loads, size_t count, uint32_t extra)
{
    /* A binary search for the highest level that `extra` can reach. */
    uint32_t level = 0;
    for (uint32_t step = 1U << 31; step; step /= 2)
        if (count_shortfall(loads, count, level + step) <= extra)
            level += step;
    uint64_t remainder = extra - count_shortfall(loads, count, level);
    for (size_t i = 0; i < count; i++) {
        loads[i].target = MAX(loads[i].load, level);
        if (remainder && loads[i].target == level) {
            loads[i].target++;
            remainder--;
        }
    }
}

void balance_stealers(struct instance_load *loads, size_t count, uint32_t stealer_count)
{
    for (size_t i = 0; i < count; i++)
        loads[i].target = 0;
    /* The next stealer gets load / (target + 2) items; the comparison is cross-multiplied. */
    for (; stealer_count; stealer_count--) {
        struct instance_load *best = nullptr;
        for (struct instance_load *donor = loads; donor < loads + count; donor++)
            if (donor->target < donor->load &&
                (!best || (uint64_t)donor->load * (best->target + 2) >
                              (uint64_t)best->load * (donor->target + 2)))
                best = donor;
        if (!best)
            return;
        best->target++;
    }
}
