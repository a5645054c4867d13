/* Answers which values a key can have had, from the intervals of the recorded writes. */
#include "tests/sim/history.h"

#include "tests/sim/host.h"

struct timestamp timestamp_now(void)
{
    int64_t healthy_since_us = simulation.now_us - get_settling_time();
    if (hosts.fault_window_end_us <= healthy_since_us && is_healthy())
        hosts.settled_before_us = healthy_since_us;
    return (struct timestamp){next_logical_time(), simulation.now_us, hosts.settled_before_us};
}

struct timestamp timestamp_at_commit(int64_t zxid)
{
    size_t i = tree.log_length;
    while (i > 1 && tree.log[i - 1].zxid > zxid)
        i--;
    return (struct timestamp){.logical_time = tree.log[i - 1].logical_time};
}

struct call_interval interval_begin(void)
{
    return (struct call_interval){.start = timestamp_now(),
                                  .effective_at = NO_DEADLINE,
                                  .indeterminate_since_us = NO_DEADLINE};
}

struct call_interval interval_not_begun(void)
{
    return (struct call_interval){.start.logical_time = NO_DEADLINE,
                                  .effective_at = NO_DEADLINE,
                                  .indeterminate_since_us = NO_DEADLINE};
}

bool interval_has_begun(const struct call_interval *interval)
{
    return interval->start.logical_time != NO_DEADLINE;
}

bool interval_may_take_effect(const struct call_interval *interval)
{
    return interval_has_begun(interval) && !interval->is_rejected;
}

bool interval_precedes(const struct call_interval *interval, struct timestamp timestamp)
{
    return interval->effective_at < timestamp.logical_time ||
           interval->indeterminate_since_us < timestamp.settled_before_us;
}

struct write *history_add(struct history *history, int key, uint64_t value)
{
    struct write *write = simulation_allocate(sizeof *write);
    *write = (struct write){key, value, .interval = interval_begin(), .previous = history->newest};
    return history->newest = write;
}

static bool writes_key(const struct write *write, int key)
{
    return (write->key == key || write->key == KEY_ALL ||
            (key < MASK_KEY_COUNT && (write->set_mask | write->clear_mask) >> key & 1)) &&
           !write->interval.is_rejected;
}

static uint64_t get_written_value(const struct write *write, int key)
{
    return write->key == key ? write->value : key < MASK_KEY_COUNT && write->set_mask >> key & 1;
}

bool history_allows(const struct history *history, int key, uint64_t value, struct timestamp since)
{
    /* `last` is the latest write that certainly took effect before `since`. It overwrites every
     * write that precedes it. */
    const struct write *last = nullptr;
    for (const struct write *write = history->newest; write; write = write->previous) {
        if (!writes_key(write, key) ||
            (last && interval_precedes(&write->interval, last->interval.start)))
            continue;
        if (get_written_value(write, key) == value)
            return true;
        if (!last && write->interval.effective_at < since.logical_time)
            last = write;
    }
    return !last && value == 0;
}

bool history_may_have_write(const struct history *history, int key, struct timestamp since)
{
    for (const struct write *write = history->newest; write; write = write->previous)
        if (write->key == key && !write->interval.is_rejected &&
            !interval_precedes(&write->interval, since))
            return true;
    return false;
}
