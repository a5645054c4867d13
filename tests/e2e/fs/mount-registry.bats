#!/usr/bin/env bats
# The mount registry (the znodes under `sessions`), and the cost of losing a mount.

load ../helpers/barriers
load ../helpers/jobs
load ../helpers/znodes

@test "a failed listing of mounts clears nothing, is reported, and is retried with backoff" {
    mkdir a/barriers/x
    BARRIER_A=$TEST_DIR/a/barriers/x start_round a/barriers/x/one b/barriers/x/two
    set_items x y
    join_instances "$JOB_A/instances/i"
    local session request_count
    session=$(get_status_field b session)

    set_acl sessions wcda
    assert_contains "$(<b/barriers/x/status)" 'phase running'
    assert_output i list_entries "$JOB_B/instances"
    assert_contains "$(get_status_field b problem)" "denies listing the znode 'sessions'"
    request_count=$(count_requests b)
    wait_for_heartbeats b 2
    (($(count_requests b) - request_count < 20))
    assert_status_field b session "$session"
    finish_members a/barriers/x/one b/barriers/x/two
    assert_output 1 cat b/barriers/x/done
    assert_output 'x y' list_entries "$JOB_A/instances/i"

    set_acl sessions rwcda
    wait_until status_field_equals b problem ''
}

@test "the loss of an unrelated mount costs no request for each barrier or job" {
    local index request_count
    for index in {1..20}; do
        mkdir a/barriers/{gathering,running}"$index" "a/jobs/$index"
        write_lines "a/barriers/gathering$index/size" 2
        touch "a/barriers/gathering$index/one"
        BARRIER_A=$TEST_DIR/a/barriers/running$index start_round "a/barriers/running$index/one"
        write_lines "a/jobs/$index/items" x
        join_instances "a/jobs/$index/instances/i"
    done
    SESSION_TIMEOUT=1s start_mount c
    wait_for_heartbeats a 1
    request_count=$(count_requests a)
    stop_mount b
    kill_mount c
    wait_until output_equals "$(get_status_field a session | sed s/^0x//)" zk ls sessions
    wait_for_heartbeats a 1
    (($(count_requests a) - request_count < 10))
}

@test "a lost mount's member is cleared from a gathering round before it can start" {
    SESSION_TIMEOUT=1s start_mount c
    mkdir a/barriers/x
    write_lines a/barriers/x/size 3
    touch a/barriers/x/one c/barriers/x/two
    kill_mount c
    wait_until output_equals 2 zk count sessions
    touch a/barriers/x/three
    assert_would_block a/barriers/x/ready
    touch b/barriers/x/two
    assert_output $'one\nthree\ntwo' cat a/barriers/x/ready
}

@test "no write commits once the mount's znode is gone" {
    set_items x
    join_instances "$JOB_A/instances/i"
    write_lines "$JOB_A/instances/i/x" 100
    exec 8>"$JOB_A/instances/i/x"
    # Without READ, the mount does not learn of the deletion from its listing.
    set_acl sessions wcda
    zk rm "sessions/$(get_status_field a session | sed s/^0x//)"
    assert_fails write_to_fd 8 2
    exec 8>&-
    assert_output 100 cat "$JOB_B/checkpoints/x"
}

@test "with local sessions, an expired owner's checkpoint does not replace its successor's" {
    local settings=(forceSync=no localSessionsEnabled=true localSessionsUpgradingEnabled=true
        syncLimit=600)
    ZK_CONFIG=$(print_lines "${settings[@]}") ZK_PEER_PROXIES=1 zk_start 3
    local leader follower addresses
    leader=$(zk_get_leader) follower=$((leader % 3 + 1))
    IFS=, read -ra addresses <<<"$ZK"
    SOURCE=${addresses[follower - 1]}$ZK_ROOT SESSION_TIMEOUT=2s start_mount old
    SOURCE=${addresses[leader - 1]}$ZK_ROOT start_mount new
    mkdir old/jobs/j
    JOB_A=$TEST_DIR/old/jobs/j set_items x
    join_instances old/jobs/j/instances/old
    join_instances new/jobs/j/instances/new
    write_lines old/jobs/j/instances/old/x 1

    exec 8>old/jobs/j/instances/old/x
    zk_control_peer_links "$follower" blackhole
    spawn writer write_to_fd 8 2
    wait_until test -e new/jobs/j/instances/new/x
    write_lines new/jobs/j/instances/new/x 100
    zk_control_peer_links "$follower" pass
    wait_for_exit writer
    exec 8>&-
    wait_until is_connected old
    assert_output 100 cat old/jobs/j/checkpoints/x
}
