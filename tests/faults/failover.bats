#!/usr/bin/env bats
# For `make soak`: measures the failover time after the loss of a host. It asserts no limit.

export BATS_TEST_TIMEOUT=3600
load faults

wait_for_round_failure() {
    cat "$TEST_DIR/a/barriers/failover/done" || echo "${EPOCHREALTIME/./}"
}

# get_takeover_time OFFSET ITEM ITEM: prints when the later of the two items started on a host other
# than c.
get_takeover_time() {
    read_history_from "$1" | awk -v items="^[$2$3]$" '
        $2 != "c" && $3 == "begins" && $5 ~ items && !seen[$5]++ && ++taken == 2 { print $1 }
        END { exit taken < 2 }'
}

# Prints four durations in ms: from the loss of host c to the session's expiry, to the round's
# failure and to the restart of its shards, and from the expiry to the later of the last two.
measure_host_loss() {
    local barrier=barriers/failover offset shards loss_us expiry_us failure_us takeover_us
    wait_until is_service_balanced
    mapfile -t shards < <(awk '$2 ~ /^c-/ { print $1 }' "$TEST_DIR/a/jobs/service/ready")
    touch "$TEST_DIR/a/$barrier/survivor" "$TEST_DIR/c/$barrier/faulted"
    cat "$TEST_DIR/a/$barrier/ready" >/dev/null
    spawn outcome wait_for_round_failure
    spawn expiry zk watch sessions
    wait_until test -s "$TEST_DIR/expiry.out"
    # Randomize the phase of the tick and of the heartbeat.
    sleep_ms $((RANDOM % TICK_MS))
    offset=$(get_history_size)
    proxy_control c blackhole
    loss_us=${EPOCHREALTIME/./}
    assert_process_succeeds outcome
    assert_process_succeeds expiry
    wait_until get_takeover_time "$offset" "${shards[@]}" >/dev/null
    expiry_us=$(tail -n 1 "$TEST_DIR/expiry.out") failure_us=$(<"$TEST_DIR/outcome.out")
    takeover_us=$(get_takeover_time "$offset" "${shards[@]}")
    echo $(((expiry_us - loss_us) / 1000)) $(((failure_us - loss_us) / 1000)) \
        $(((takeover_us - loss_us) / 1000)) \
        $((((takeover_us > failure_us ? takeover_us : failure_us) - expiry_us) / 1000))
    proxy_control c pass
    wait_until rm -f "$TEST_DIR/c/$barrier/faulted" "$TEST_DIR/a/$barrier/survivor"
}

# format_distribution COLUMN
format_distribution() {
    cut -d ' ' -f "$1" "$TEST_DIR/times" | sort -n |
        awk '{ ms[NR] = $1 } END { print ms[1] " to " ms[NR] " ms, median " ms[int((NR + 1) / 2)] }'
}

# measure_failover fast|stock
measure_failover() {
    local trial
    start_ensemble "$1"
    mkdir "$TEST_DIR/a/barriers/failover"
    echo 2 >"$TEST_DIR/a/barriers/failover/size"
    start_workloads service-{a,b,c}
    for ((trial = 0; trial < ${TRIALS:-15}; trial++)); do
        measure_host_loss >>"$TEST_DIR/times"
    done
    print_result "$trial losses; timeout + tick + 200 ms is $((TIMEOUT_MS + TICK_MS + 200)) ms"
    print_result "ZooKeeper expired the session after $(format_distribution 1)"
    print_result "the round broke after $(format_distribution 2)"
    print_result "the shards ran again after $(format_distribution 3)"
    print_result "both had happened, from the expiry, after $(format_distribution 4)"
    check_history
}

@test "a lost host's round breaks and its shards move, with a fast tick" {
    measure_failover fast
}

@test "a lost host's round breaks and its shards move, with the stock tick" {
    measure_failover stock
}
