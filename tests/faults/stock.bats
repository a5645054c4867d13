#!/usr/bin/env bats
# A stock ensemble: a 2 s tick, and the default session timeout of 10 s.
# shellcheck disable=SC2016
# bats file_tags=large

export BATS_TEST_TIMEOUT=400
load faults

@test "a rolling restart breaks no round and restarts no worker" {
    export FAILURE_PERCENT=0
    start_cluster stock
    wait_until is_service_balanced
    wait_for_progress
    local start_offset leader id
    start_offset=$(get_history_size)
    # Restart the leader first. If a server that is yet to restart replaces it, that forces a second
    # election.
    leader=$(zk_get_leader)
    for id in "$leader" $((leader % 3 + 1)) $(((leader + 1) % 3 + 1)); do
        inject_fault kill_server "$id"
        hold_faults 0
    done
    assert_output '' awk '$3 == "fails" || $3 " " $4 == "begins service"' \
        <(read_history_from "$start_offset")
    verify_history
}

@test "the promises hold while a partitioned server continues to serve its clients" {
    start_cluster stock
    inject_fault isolate_server "$(get_busiest_follower)"
    hold_faults_past_expiry
    inject_fault isolate_server "$(zk_get_leader)"
    hold_faults_past_expiry
    verify_history
}
