#!/usr/bin/env bats
# Server settings that affect a session's lifetime. Each test starts its own servers.

load ../helpers/jobs

setup_file() {
    harness_setup "$BATS_FILE_TMPDIR"
}

before_each() {
    JOB_A=$TEST_DIR/a/jobs/j JOB_C=$TEST_DIR/c/jobs/j
}

# Gives the item x to the instance `owner` on the mount c, and captures its events.
start_owner() {
    mkdir "$JOB_C"
    write_lines "$JOB_C/items" x
    join_instances "$JOB_C/instances/owner"
    capture_events owner "$JOB_C/instances/owner"
}

# has_lease_events COUNT: at least that many.
has_lease_events() {
    (($(grep -c ^lease owner.out) >= $1))
}

start_successor() {
    start_mount a
    join_instances "$JOB_A/instances/successor"
}

@test "a session that is resumed with a shorter timeout lowers its deadline" {
    zk_start 1
    SESSION_TIMEOUT=40s start_proxied_mount c
    local session
    session=$(get_status_field c session)
    start_owner
    zk_reconfigure maxSessionTimeout=2000
    wait_until status_field_equals c session_timeout_ms 2000
    wait_until is_connected c
    wait_for_heartbeats c 2
    (($(get_last_deadline owner) <= $(get_uptime_ms) + 2000))
    assert_status_field c session "$session"

    start_successor
    proxy_control c blackhole
    assert_grant_follows_deadline owner
    wait_until output_equals 'grant:x lost:x' get_events owner
}

# bats test_tags=large
@test "a resume whose reply is lost does not shorten the session below its lease" {
    zk_start 1
    SESSION_TIMEOUT=6s start_proxied_mount c
    start_owner
    start_successor
    proxy_control c cut
    zk_reconfigure maxSessionTimeout=500
    proxy_control c blackhole down
    proxy_control c accept
    assert_grant_follows_deadline owner
}

# bats test_tags=large
@test "a session that is resumed with a longer timeout keeps the lease of its original one" {
    zk_start 1
    SESSION_TIMEOUT=3s start_proxied_mount c
    local session
    session=$(get_status_field c session)
    start_owner
    zk_reconfigure minSessionTimeout=30000
    wait_until status_field_equals c connections 2
    assert_status_field c session "$session"
    wait_until has_lease_events "$(($(grep -c ^lease owner.out) + 2))"
    # A server that restarts applies the timeout with which the session was created.
    proxy_control c cut
    zk_reconfigure
    start_successor
    assert_grant_follows_deadline owner
}

# bats test_tags=large
@test "behind an observer master, the lease allows for two collections of touches, and holds" {
    ZK_OBSERVER=3 ZK_CONFIG=$'forceSync=no\nobserverMasterPort=21839' zk_start 3
    local observer=${ZK##*,}
    assert_contains "$(zk_query srvr 3)" 'Mode: observer'
    assert_contains "$(zk_query mntr "$((3 - $(zk_get_leader)))")" $'zk_synced_observers\t1'
    ZK=$observer SESSION_TIMEOUT=4s start_proxied_mount c
    start_owner
    start_successor
    # Until then the deadline counts from the start of the connection.
    wait_for_heartbeats c 16
    wait_until has_lease_events "$(($(grep -c ^lease owner.out) + 2))"
    (($(get_last_deadline owner) <= $(get_uptime_ms) + 2000))
    wait_until flock "$JOB_C/instances/owner/x" true
    proxy_control c blackhole
    assert_grant_follows_deadline owner
}

@test "local sessions are refused by name unless they can be upgraded" {
    ZK_CONFIG=$'forceSync=no\nlocalSessionsEnabled=true' zk_start 2
    mkdir m
    local server
    for server in ${ZK//,/ }; do
        run -125 timeout 30 coordfs mount "$server$ZK_ROOT" m
        assert_contains "$output" localSessionsUpgradingEnabled=true
    done

    zk_kill 1
    zk_kill 2
    echo localSessionsUpgradingEnabled=true | tee -a "$ZK_DIR"/{1,2}/zoo.cfg
    zk_launch 1
    zk_restart 2
    wait_until zk_is_serving 1
    SOURCE=${ZK%,*}$ZK_ROOT start_mount a
    SOURCE=${ZK#*,}$ZK_ROOT start_mount c
    start_owner
    assert_output owner list_entries "$JOB_A/instances"
}
