#!/usr/bin/env bats
# For `make soak`: random faults, several at a time. FAULTS sets their number.

export BATS_TEST_TIMEOUT=14400
load faults

@test "the promises hold through random faults, with a fast tick" {
    start_cluster fast
    run_random_faults "${FAULTS:-900}"
    verify_history
}

@test "the promises hold through random faults, with the stock tick" {
    start_cluster stock
    run_random_faults "${FAULTS:-150}"
    verify_history
}
