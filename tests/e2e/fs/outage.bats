#!/usr/bin/env bats
# A mount that loses its link, its session, a reply, or its server.

load ../helpers/barriers

disconnect_mount() {
    proxy_control "$1" cut
    wait_until status_field_equals "$TEST_DIR/$1" state disconnected
}

# has_drops PROXY COUNT: at least that many.
has_drops() {
    (($(proxy_control "$1" drops) >= $2))
}

@test "waits outlast an outage that the session survives, and give the true outcome" {
    start_proxied_mount c
    local session
    session=$(get_status_field "$TEST_DIR/c" session)
    start_round "$BARRIER_A/one" "$BARRIER_C/two"
    finish_members "$BARRIER_C/two"
    touch "$GATE_A/hold"
    spawn outcome cat "$BARRIER_C/done"
    spawn gate cat "$GATE_C/ready"
    assert_blocked c outcome gate
    disconnect_mount c
    finish_members "$BARRIER_A/one"
    rm "$GATE_A/hold"
    touch "$GATE_A/hold"
    proxy_control c pass
    assert_process_succeeds outcome 1
    assert_process_succeeds gate open
    assert_status_field "$TEST_DIR/c" session "$session"
}

@test "other calls wait through a short outage, while status and errors respond" {
    start_proxied_mount c
    echo 2 >"$BARRIER_C/size"
    disconnect_mount c
    spawn join touch "$BARRIER_C/one"
    spawn make mkdir "$TEST_DIR/c/gates/new"
    wait_for_pending_count c 2
    cat "$TEST_DIR/c/errors"
    proxy_control c pass
    assert_process_succeeds join
    assert_process_succeeds make
    assert_output one list_members "$BARRIER_A"
}

@test "once an outage exceeds the session timeout, calls fail and waits continue until it ends" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    echo 2 >"$BARRIER_C/size"
    touch "$GATE_C/hold"
    spawn gate cat "$GATE_C/ready"
    assert_blocked c gate
    proxy_control c blackhole
    assert_logged_error c EHOSTUNREACH /barriers/x touch "$BARRIER_C/failed"
    assert_errno EHOSTUNREACH mkdir "$TEST_DIR/c/gates/new"
    assert_errno EHOSTUNREACH cat "$BARRIER_C/size"
    assert_errno EHOSTUNREACH ls "$TEST_DIR/c/barriers"
    assert_status_field "$TEST_DIR/c" state disconnected
    spawn late cat "$GATE_C/ready"
    wait_for_pending_count c 2
    proxy_control c pass
    wait_until is_connected c
    assert_blocked c gate late
    wait_until output_equals '' list_members "$BARRIER_A"
    rm "$GATE_A/hold"
    assert_process_succeeds gate open
    assert_process_succeeds late open
    complete_round "$BARRIER_A/one" "$BARRIER_C/two"
}

@test "a join that is interrupted while its request is pending never takes effect" {
    start_proxied_mount c
    echo 2 >"$BARRIER_C/size"
    touch "$BARRIER_C/one"
    rm "$BARRIER_C/one"
    disconnect_mount c
    spawn join touch "$BARRIER_C/one"
    wait_for_pending_count c 1
    send_signal KILL join
    wait_for_exit join
    proxy_control c pass
    assert_output '' list_members "$BARRIER_C"
    touch "$BARRIER_A/two"
    assert_would_block "$BARRIER_A/ready"
}

@test "leaving takes effect locally during an outage, and is delivered after it" {
    start_proxied_mount c
    start_round "$BARRIER_A/one" "$BARRIER_C/faulted"
    disconnect_mount c
    rm "$BARRIER_C/faulted"
    assert_status_field "$TEST_DIR/c" state disconnected
    assert_would_block "$BARRIER_A/done"
    proxy_control c pass
    assert_errno EOWNERDEAD cat "$BARRIER_A/done"
    assert_output one list_members "$BARRIER_C"
}

@test "a list that is closed during an outage is stored after it" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    exec 9>"$BARRIER_C/expect"
    print_lines one two >&9
    expire_session c
    exec 9>&-
    proxy_control c pass
    wait_until output_equals "$(print_lines one two)" cat "$BARRIER_A/expect"
}

@test "a mount that outlives its session joins its gathering members again, and keeps its locks" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    echo 2 >"$BARRIER_A/size"
    touch "$BARRIER_C/one"
    spawn_lock_holder owner "$GATE_C/hold"
    spawn ready cat "$BARRIER_C/ready"
    assert_blocked c ready
    expire_session c
    wait_until output_equals '' list_members "$BARRIER_A"
    wait_until status_field_equals "$GATE_A" state abandoned
    proxy_control c pass
    wait_until output_equals one list_members "$BARRIER_A"
    wait_until status_field_equals "$GATE_A" state shut
    touch "$BARRIER_A/two"
    assert_process_succeeds ready "$(print_lines one two)"
}

@test "a member that was left out during an outage never reads that round's success" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    echo 2 >"$BARRIER_A/size"
    touch "$BARRIER_C/left-out"
    spawn ready cat "$BARRIER_C/ready"
    assert_blocked c ready
    expire_session c
    wait_until output_equals '' list_members "$BARRIER_A"
    complete_round "$BARRIER_A/one" "$BARRIER_A/two"
    proxy_control c pass
    assert_process_errno ESTALE ready
    assert_errno ESTALE cat "$BARRIER_C/done"
    assert_status_field "$BARRIER_C" stale left-out
}

@test "a frozen mount reports that its round broke, even after later rounds have succeeded" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    start_round "$BARRIER_A/one" "$BARRIER_C/frozen"
    spawn outcome cat "$BARRIER_C/done"
    assert_blocked c outcome
    send_signal STOP c
    assert_errno EOWNERDEAD cat "$BARRIER_A/done"
    rm "$BARRIER_A/one"
    complete_round "$BARRIER_A/one" "$BARRIER_A/two"
    send_signal CONT c
    assert_process_errno EOWNERDEAD outcome
    assert_errno EOWNERDEAD cat "$BARRIER_C/done"
    assert_fails finish_members "$BARRIER_C/frozen"
}

# Makes every kind of write through mount c, and checks the effect of each.
run_every_write() {
    mkdir "$TEST_DIR/c/barriers/new" "$TEST_DIR/c/gates/new"
    local barrier=$TEST_DIR/c/barriers/new
    echo 1 >"$barrier/size"
    touch "$barrier/one" "$TEST_DIR/c/gates/new/hold"
    assert_output one cat "$barrier/ready"
    finish_members "$barrier/one"
    assert_output 1 cat "$barrier/done"
    touch "$barrier/one"
    assert_output one cat "$barrier/ready"
    echo why >"$barrier/abort"
    assert_errno ECANCELED cat "$barrier/done"
    assert_status_field "$barrier" round 2
    flock "$TEST_DIR/c/gates/new/hold" rm "$TEST_DIR/c/gates/new/hold"
    rm "$barrier/one"
    rmdir "$barrier" "$TEST_DIR/c/gates/new"
}

# drop_each_write drop-request|drop-reply: applies the fault to each write of run_every_write in
# turn.
drop_each_write() {
    start_proxied_mount c
    local write_index=0
    while (($(proxy_control c drops) == write_index)); do
        proxy_control c "$1" "$((write_index++))"
        run_every_write
    done
    proxy_control c disarm
    ((write_index > 10))
    assert_output x zk ls barriers
}

@test "any one lost reply changes no outcome" {
    drop_each_write drop-reply
}

@test "any one lost request changes no outcome" {
    drop_each_write drop-request
}

@test "throttled requests are sent again in order, on the same connection" {
    start_proxied_mount c
    proxy_control c throttle 1
    spawn listing ls "$TEST_DIR/c/gates"
    wait_until has_drops c 3
    local period
    for period in 2 3 5; do
        proxy_control c throttle "$period"
        run_every_write
    done
    assert_process_succeeds listing
    assert_true has_drops c 20
    assert_status_field "$TEST_DIR/c" connections 1
    assert_output x zk ls barriers
}

@test "a write that overtakes a throttled request changes no outcome, and reconnects at most once" {
    local period
    for period in 2 3 5 7; do
        start_proxied_mount c
        proxy_control c throttle "$period"
        run_every_write
        assert_true has_drops c 1
        (($(get_status_field "$TEST_DIR/c" connections) <= 2))
        stop_mount c
    done
}

@test "no counter decreases when a connection is lost" {
    start_proxied_mount c
    run_every_write
    local key
    cp "$TEST_DIR/c/status" status
    disconnect_mount c
    for _ in disconnected connected; do
        for key in connections sessions requests transactions heartbeats bytes_{sent,received}; do
            (($(get_status_field "$TEST_DIR/c" "$key") >= $(get_status_field "$TEST_DIR" "$key")))
        done
        proxy_control c pass
        wait_until is_connected c
    done
}

@test "a mount whose znodes are deleted again and again opens sessions with a backoff" {
    stop_mount b
    touch "$GATE_A/hold"
    spawn gate cat "$GATE_A/ready"
    assert_blocked a gate
    /usr/bin/python3 - "$ZK_ROOT/sessions" <<'EOF'
import os, sys, time
from kazoo.client import KazooClient
client = KazooClient(os.environ["ZK"])
client.start(timeout=30)
end = time.monotonic() + 2
while time.monotonic() < end:
    for name in client.get_children(sys.argv[1]):
        client.delete(f"{sys.argv[1]}/{name}")
    time.sleep(0.01)
client.stop()
EOF
    rm "$GATE_A/hold"
    assert_process_succeeds gate open
    local session_count
    session_count=$(get_status_field "$TEST_DIR/a" sessions)
    ((session_count >= 2 && session_count <= 8))
}

@test "a round survives a restart of the server, and a wiped server fails it" {
    stop_mount a
    stop_mount b
    zk_start 1
    SESSION_TIMEOUT=20s start_mounts a b
    mkdir "$BARRIER_A"
    start_round "$BARRIER_A/one" "$BARRIER_B/two"
    spawn outcome cat "$BARRIER_A/done"
    assert_blocked a outcome
    zk_kill
    zk_restart
    finish_members "$BARRIER_A/one" "$BARRIER_B/two"
    assert_process_succeeds outcome 1
    stop_mount a
    stop_mount b

    SESSION_TIMEOUT=2s start_mount a
    start_round "$BARRIER_A/one" "$BARRIER_A/two"
    spawn outcome cat "$BARRIER_A/done"
    assert_blocked a outcome
    zk_kill
    zk_wipe
    zk_restart
    wait_for_exit outcome
    assert_not_equal "$status" 0
    wait_until mkdir "$BARRIER_A"
    complete_round "$BARRIER_A/one"
    assert_output 1 cat "$BARRIER_A/done"
}

@test "with two addresses, a mount fails over to the one that works, each time" {
    proxy_start first
    local first=$PROXY
    proxy_start second
    SOURCE=$first,$PROXY$ZK_ROOT start_mount c
    start_round "$BARRIER_C/one"
    for _ in 1 2; do
        proxy_control first cut
        proxy_control second pass
        wait_until status_field_equals "$TEST_DIR/c" server "$PROXY"
        proxy_control second cut
        proxy_control first pass
        wait_until status_field_equals "$TEST_DIR/c" server "$first"
    done
    finish_members "$BARRIER_C/one"
    assert_output 1 cat "$BARRIER_C/done"
}
