#!/usr/bin/env bats
# The phases of a successful round.

load ../helpers/barriers

@test "idle: ready and done block, and a touch joins" {
    echo 2 >"$BARRIER_A/size"
    assert_status_field "$BARRIER_B" phase idle
    assert_status_field "$BARRIER_B" round 0
    assert_status_field "$BARRIER_B" size 2
    spawn ready cat "$BARRIER_B/ready"
    spawn outcome cat "$BARRIER_B/done"
    assert_blocked b ready outcome
    touch "$BARRIER_A/one"
    assert_status_field "$BARRIER_B" phase gathering
    assert_status_field "$BARRIER_B" round 1
    assert_status_field "$BARRIER_B" member $'one\tjoined\ta'
    assert_blocked b ready outcome
    touch "$BARRIER_A/two"
    assert_process_succeeds ready "$(print_lines one two)"
    finish_members "$BARRIER_A/one" "$BARRIER_A/two"
    assert_process_succeeds outcome 1
}

@test "gathering: touching again does nothing, and rm withdraws" {
    echo 2 >"$BARRIER_A/size"
    touch "$BARRIER_A/one"
    touch "$BARRIER_A/one"
    : >"$BARRIER_A/one"
    assert_output one list_members "$BARRIER_B"
    assert_would_block "$BARRIER_A/ready"
    assert_would_block "$BARRIER_A/done"
    rm "$BARRIER_A/one"
    assert_status_field "$BARRIER_B" phase idle
    touch "$BARRIER_B/two"
    assert_would_block "$BARRIER_B/ready"
    touch "$BARRIER_B/three"
    assert_output "$(print_lines three two)" cat "$BARRIER_B/ready"
    assert_status_field "$BARRIER_A" round 1
}

@test "running: done blocks until the last member has finished" {
    start_round "$BARRIER_A/one" "$BARRIER_B/two"
    assert_status_field "$BARRIER_A" phase running
    spawn outcome cat "$BARRIER_A/done"
    finish_members "$BARRIER_A/one"
    finish_members "$BARRIER_A/one"
    assert_output one ls "$BARRIER_B/finished"
    assert_status_field "$BARRIER_B" member $'one\tfinished\ta\ntwo\trunning\tb'
    assert_blocked a outcome
    assert_output "$(print_lines one two)" cat "$BARRIER_A/ready"
    finish_members "$BARRIER_B/two"
    assert_process_succeeds outcome 1
    assert_output 1 cat "$BARRIER_B/done"
    assert_status_field "$BARRIER_A" phase 'done'
}

@test "running: a finished member may leave, and the round still succeeds" {
    start_round "$BARRIER_A/one" "$BARRIER_B/two"
    finish_members "$BARRIER_A/one"
    rm "$BARRIER_A/one"
    assert_status_field "$BARRIER_B" phase running
    assert_output "$(print_lines one two)" cat "$BARRIER_B/ready"
    finish_members "$BARRIER_B/two"
    assert_output 1 cat "$BARRIER_B/done"
}

@test "running: an excess touch blocks until the next round, and delays no other call" {
    start_round "$BARRIER_A/one" "$BARRIER_B/two"
    spawn excess touch "$BARRIER_A/three"
    assert_blocked a excess
    assert_output 'one two' list_members "$BARRIER_A"
    finish_members "$BARRIER_A/one" "$BARRIER_B/two"
    assert_process_succeeds excess
    assert_output 1 cat "$BARRIER_A/done"
    rm "$BARRIER_A/one" "$BARRIER_B/two"
    touch "$BARRIER_B/four"
    assert_output "$(print_lines four three)" cat "$BARRIER_A/ready"
    assert_status_field "$BARRIER_A" round 2
}

@test "running: a finished member that touches again leaves, and waits for the next round" {
    start_round "$BARRIER_A/one" "$BARRIER_B/two"
    finish_members "$BARRIER_A/one"
    spawn again touch "$BARRIER_A/one"
    assert_blocked a again
    finish_members "$BARRIER_B/two"
    assert_output 1 cat "$BARRIER_B/done"
    assert_process_succeeds again
    touch "$BARRIER_B/two"
    assert_output "$(print_lines one two)" cat "$BARRIER_A/ready"
}

@test "done: the next round starts only when the last one's members have all left" {
    complete_round "$BARRIER_A/one" "$BARRIER_B/slow"
    assert_would_block "$BARRIER_A/ready"
    touch "$BARRIER_A/one" "$BARRIER_A/three"
    spawn ready cat "$BARRIER_A/ready"
    assert_blocked a ready
    assert_output 1 cat "$BARRIER_B/done"
    rm "$BARRIER_B/slow"
    assert_process_succeeds ready "$(print_lines one three)"
    assert_status_field "$BARRIER_B" round 2
}

@test "done: a mount whose only members have joined the next round waits for that one" {
    complete_round "$BARRIER_A/one" "$BARRIER_B/two"
    touch "$BARRIER_A/one"
    spawn outcome cat "$BARRIER_A/done"
    assert_blocked a outcome
    assert_output 1 cat "$BARRIER_B/done"
    touch "$BARRIER_B/two"
    cat "$BARRIER_A/ready"
    finish_members "$BARRIER_A/one" "$BARRIER_B/two"
    assert_process_succeeds outcome 2
}

@test "done: a mount that still has a member of the old round reads the old outcome" {
    complete_round "$BARRIER_A/quick" "$BARRIER_A/slow"
    touch "$BARRIER_A/quick"
    assert_output 1 cat "$BARRIER_A/done"
}

@test "idle after a round: done gives the last outcome on any mount, and ready blocks" {
    complete_round "$BARRIER_A/one"
    rm "$BARRIER_A/one"
    wait_until status_field_equals "$BARRIER_B" phase idle
    start_mount c
    for barrier in "$BARRIER_A" "$BARRIER_B" "$BARRIER_C"; do
        assert_output 1 cat "$barrier/done"
        assert_would_block "$barrier/ready"
    done
}

@test "ready ranks in version order on every host, and a member reads as its host" {
    start_round "$BARRIER_A/w10" "$BARRIER_B/w2" "$BARRIER_A/w1" "$BARRIER_B/W3"
    assert_output "$(print_lines W3 w1 w2 w10)" cat "$BARRIER_A/ready"
    assert_output "$(print_lines W3 w1 w2 w10)" cat "$BARRIER_B/ready"
    assert_output "$(print_lines a b)" cat "$BARRIER_A/w10" "$BARRIER_A/w2"
    assert_output "$(print_lines a b)" cat "$BARRIER_B/w10" "$BARRIER_B/w2"
    assert_output "$(print_lines 'round 1' 'size 4' 'leader W3' 'leader_host b')" \
        cat "$BARRIER_A/.round"
}

@test "another mount's member can be removed over a slow link" {
    start_proxied_mount c
    echo 2 >"$BARRIER_C/size"
    touch "$BARRIER_A/one"
    proxy_control c delay 60
    rm "$BARRIER_C/one"
    assert_output '' list_members "$BARRIER_B"
}

@test "a member that ready has listed is found, even when the link is blackholed" {
    start_proxied_mount c
    echo 2 >"$BARRIER_A/size"
    touch "$BARRIER_C/two"
    touch "$BARRIER_A/one"
    assert_output "$(print_lines one two)" cat "$BARRIER_C/ready"
    proxy_control c blackhole
    test -e "$BARRIER_C/one"
    proxy_control c pass
    assert_output a cat "$BARRIER_C/one"
}

@test "only a member's own mount can finish it, and only in a running round" {
    echo 2 >"$BARRIER_A/size"
    touch "$BARRIER_A/one"
    assert_logged_error a EPERM finished/one finish_members "$BARRIER_A/one"
    touch "$BARRIER_B/two"
    cat "$BARRIER_A/ready" "$BARRIER_B/ready"
    assert_logged_error b EPERM finished/one finish_members "$BARRIER_B/one"
    assert_logged_error a EPERM finished/nobody finish_members "$BARRIER_A/nobody"
    assert_output '' ls "$BARRIER_A/finished"
    finish_members "$BARRIER_A/one"
    assert_errno EPERM finish_members "$BARRIER_B/one"
    assert_would_block "$BARRIER_A/done"
}

@test "a name that is joined through another mount gives EEXIST, in each phase" {
    echo 2 >"$BARRIER_A/size"
    touch "$BARRIER_A/one"
    assert_logged_error b EEXIST /barriers/x/one touch "$BARRIER_B/one"
    touch "$BARRIER_B/two"
    cat "$BARRIER_A/ready"
    assert_errno EEXIST touch "$BARRIER_B/one"
    finish_members "$BARRIER_A/one" "$BARRIER_B/two"
    cat "$BARRIER_B/done"
    assert_errno EEXIST touch "$BARRIER_B/one"
    assert_output a cat "$BARRIER_B/one"
}

@test "a name can move to another mount as soon as its rm has returned" {
    local round
    for round in 1 3 5 7 9; do
        complete_round "$BARRIER_A/one"
        assert_output "$round" cat "$BARRIER_A/done"
        rm "$BARRIER_A/one"
        complete_round "$BARRIER_B/one"
        rm "$BARRIER_B/one"
    done
}

@test "every way to touch a file joins, finishes and joins again" {
    local round=0 create_file
    echo 1 >"$BARRIER_A/size"
    create_by_touch() { touch "$1"; }
    create_by_busybox() { busybox touch "$1"; }
    create_by_redirection() { : >"$1"; }
    create_by_appending() { : >>"$1"; }
    create_by_python() {
        /usr/bin/python3 -Sc 'import pathlib, sys; pathlib.Path(sys.argv[1]).touch()' "$1"
    }
    for create_file in create_by_{touch,busybox,redirection,appending,python}; do
        "$create_file" "$BARRIER_A/one"
        assert_output one cat "$BARRIER_A/ready"
        assert_fails "$create_file" "$BARRIER_B/one"
        assert_fails "$create_file" "$BARRIER_B/finished/one"
        "$create_file" "$BARRIER_A/finished/one"
        assert_output "$((++round))" cat "$BARRIER_A/done"
    done
}

@test "a handle stays bound to the round that it was opened in" {
    start_round "$BARRIER_A/one"
    spawn late /usr/bin/python3 "$HELPERS_DIR/waiter.py" late "$TEST_DIR/go" "$BARRIER_B/ready" \
        "$BARRIER_B/done"
    wait_until test -e "$TEST_DIR/go.opened"
    finish_members "$BARRIER_A/one"
    rm "$BARRIER_A/one"
    for _ in {1..20}; do
        start_round "$BARRIER_A/other"
        rm "$BARRIER_A/other"
    done
    touch "$TEST_DIR/go"
    assert_process_succeeds late "$(print_lines one 1)"
}

@test "a handle that was opened in a round that broke never reads a later success" {
    start_round "$BARRIER_A/one"
    spawn late /usr/bin/python3 "$HELPERS_DIR/waiter.py" late "$TEST_DIR/go" "$BARRIER_B/done"
    wait_until test -e "$TEST_DIR/go.opened"
    rm "$BARRIER_A/one"
    complete_round "$BARRIER_A/one"
    touch "$TEST_DIR/go"
    assert_process_errno EOWNERDEAD late
}
