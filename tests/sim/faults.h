/* Fault injection. Each schedule enables only a few kinds of fault, so that a disruptive kind does
 * not mask the others. */
#pragma once

#include "tests/sim/host.h"

/* Chooses the kinds of fault for a new schedule. */
void faults_begin(void);
/* Sets the number of faults still to inject. Some occur at random times, and most while a batch is
 * in flight. */
void faults_allow(int count);
/* Crashes `host` or blocks its traffic, so that its session expires. */
void faults_end_session(struct host *host);
/* The clients' `on_batch` hook: may schedule the next fault for `client`, within a round trip. */
void faults_on_batch(struct client *client);
/* Records the coverage goals that the faults of the current schedule have reached. */
void faults_record_coverage(void);
uint64_t faults_get_injected_count(void);
