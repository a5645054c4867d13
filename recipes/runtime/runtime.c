#include "recipes/runtime/runtime.h"

int64_t runtime_get_outage_deadline(const struct runtime *runtime)
{
    return runtime->is_connected ? NO_DEADLINE
                                 : runtime->disconnected_since_ms + runtime->store->timeout_ms;
}

void runtime_renew_session(struct runtime *runtime)
{
    timer_set(runtime->store, &runtime->renewal_timer, 0);
}

uint64_t runtime_allocate_id(struct runtime *runtime)
{
    return ++runtime->last_id;
}

void runtime_log(struct runtime *runtime, const char *pattern, ...)
{
    if (!runtime->log)
        return;
    va_list arguments;
    va_start(arguments, pattern);
    AUTO_FREE char *message = xvasprintf(pattern, arguments);
    va_end(arguments);
    runtime->log(runtime, message);
}
