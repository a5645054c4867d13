#!/usr/bin/env bats
# Each fault once, under load, with a 100 ms tick and sessions of 2 s.

export BATS_TEST_TIMEOUT=400
load faults

# run_fault_case FAULT TARGET
run_fault_case() {
    inject_fault "$@"
    hold_faults_past_expiry
}

@test "the promises hold through faults of the ensemble" {
    start_cluster fast
    local fault
    for fault in kill_server freeze_server isolate_server drop_server_inbound; do
        run_fault_case "$fault" "$(zk_get_leader)"
    done
    for fault in kill_server isolate_server drop_server_outbound; do
        run_fault_case "$fault" "$(get_busiest_follower)"
    done
    for fault in "${EXCLUSIVE_FAULTS[@]}"; do run_fault_case "$fault" 1; done
    verify_history
}

@test "the promises hold through faults of links and hosts" {
    start_cluster fast
    local index
    for index in "${!LINK_FAULTS[@]}"; do
        inject_fault "${LINK_FAULTS[index]}" "${HOSTS[index % 3]}"
        ((index >= ${#HOST_FAULTS[@]})) ||
            inject_fault "${HOST_FAULTS[index]}" "${HOSTS[(index + 1) % 3]}"
        hold_faults_past_expiry
    done
    verify_history
}
