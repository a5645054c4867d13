/* Delays for a continuation whose result another mount's recent change may be about to alter. */
#pragma once

#include "recipes/runtime/call.h"

/* Repeats the call's refresh and continuation after LOOKUP_TIMEOUT_MS. */
void call_retry_after_delay(struct call *call);
/* Fails the call with EBUSY and `message`, after retries in case an instance is just leaving. */
void call_reject_as_busy(struct call *call, const char *message);
