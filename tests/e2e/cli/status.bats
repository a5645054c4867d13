#!/usr/bin/env bats
# `coordfs status` on real mounts. tests/unit/status.c has the layout of the tables.

load ../helpers/commands

# has_row PATH WORD...: a line of the table begins with these cells.
has_row() {
    text_contains $'\n'"$(coordfs status "$1" | tr -s ' ')" $'\n'"${*:2}"
}

@test "a path that is not a mount, barrier, gate or job is rejected" {
    mkdir plain plain/jobs "$BARRIER_A"
    assert_cli_error 125 'needs the directory' coordfs status
    assert_cli_error 125 'does not exist' coordfs status "$JOB_A"
    local path
    for path in plain plain/jobs "$BARRIER_A/finished" "$BARRIER_A/ready"; do
        assert_cli_error 125 'is not a mount, barrier, gate or job' coordfs status "$path"
    done
    echo 'kind words' >plain/status
    assert_cli_error 125 'is not a mount' coordfs status plain --json
    assert_cli_error 125 'cannot write' bash -c 'coordfs status a >/dev/full'
}

@test "a mount shows its connection and latest errors, in an outage too" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    mkdir "$BARRIER_A"
    assert_fails write_lines "$TEST_DIR/c/barriers/x/size" five 2>/dev/null
    assert_true has_row c "mount $TEST_DIR/c: connected for"
    assert_contains "$(coordfs status c)" '/barriers/x/size: '
    assert_output "('mount', 'c', 2000, 1)" \
        eval_json 'it["kind"], it["host"], it["session_timeout_ms"], len(it["errors"])' \
        < <(coordfs status c --json)
    proxy_control c cut
    wait_until has_row c "mount $TEST_DIR/c: disconnected for"
    assert_cli_error 125 'cannot reach ZooKeeper' coordfs status c/barriers/x
}

@test "the JSON has every key of the status file, for each kind" {
    mkdir "$BARRIER_A" a/gates/g "$JOB_A"
    local path key keys
    for path in a "$BARRIER_A" a/gates/g "$JOB_A"; do
        keys=$(coordfs status "$path" --json | eval_json '" ".join(it)')
        while read -r key _; do
            assert_contains " $keys " " $key "
        done <"$path/status"
    done
}

@test "a mount shows its problem, sessions and hostname" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    assert_output "(None, 1, '$HOSTNAME')" \
        eval_json 'it["problem"], it["sessions"], it["hostname"]' < <(coordfs status c --json)
    assert_true has_row c "$ZK_ROOT" "$HOSTNAME" "$(get_pid c)"
    assert_true has_row c WAITING CONNECTIONS SESSIONS
    assert_true has_row c 0 1 1

    zk set . 'format 99'
    proxy_control c cut
    wait_until status_field_equals c state disconnected
    proxy_control c pass
    wait_until has_row c "problem: the data under $ZK_ROOT has format 99"
    assert_output "$(get_status_field c problem)" \
        eval_json 'it["problem"]' < <(coordfs status c --json)
}

@test "barriers, gates and jobs show a line for each of their objects" {
    assert_output "jobs $TEST_DIR/a/jobs: none" coordfs status a/jobs
    assert_output '{"kind":"gates","objects":[]}' coordfs status a/gates/ --json

    mkdir "$BARRIER_A" a/gates/{g,status} "$JOB_A"
    write_lines "$BARRIER_A/size" 2
    touch "$BARRIER_A/w1" a/gates/g/hold
    write_lines "$JOB_A/items" x y
    wait_until has_row b/jobs 'j: run 1, no instances; 0 of 2 running'
    assert_contains "$(coordfs status b/barriers)" '; 1 of 2 joined'
    assert_output "gates $TEST_DIR/b/gates: 2 in total"$'\n\ng: shut\nstatus: open' \
        coordfs status b/gates
    assert_output "[('g', 'shut', None), ('status', 'open', None)]" \
        eval_json '[(o["name"], o["state"], o["error"]) for o in it["objects"]]' < <(cd b/gates &&
        coordfs status . --json)

    zk create barriers/corrupt 'not a record'
    assert_true has_row b/barriers 'corrupt: cannot read its status: '
    assert_true has_row b/barriers 'x: round 1, gathering'
}

@test "a barrier shows its missing and unfinished members, and why it broke" {
    mkdir "$BARRIER_A"
    write_lines "$BARRIER_A/expect" w1 w2
    assert_output 2 cat "$BARRIER_A/size"
    touch "$BARRIER_B/w1"
    assert_contains "$(coordfs status "$BARRIER_A")" '1 of 2 joined'
    assert_true has_row "$BARRIER_A" w2 missing -
    assert_true has_row "$BARRIER_A" w1 joined b
    touch "$BARRIER_A/w2"
    cat "$BARRIER_B/ready"
    touch "$BARRIER_B/finished/w1"
    assert_contains "$(cd "$BARRIER_A" && coordfs status .)" 'barrier x: round 1, running for'
    assert_true has_row "$BARRIER_A" w2 running a
    write_lines "$BARRIER_A/abort" 'disk "full"'
    assert_true has_row "$BARRIER_B" 'reason: '
    assert_output True \
        eval_json '"disk \"full\"" in it["reason"] and it["members"][0]["host"] == "b"' \
        < <(coordfs status "$BARRIER_B" --json)
}

@test "a gate shows its holds" {
    mkdir "$TEST_DIR/a/gates/g"
    assert_output 'gate g: open' coordfs status b/gates/g
    touch "$TEST_DIR/a/gates/g/迁移 🚧"
    assert_true has_row b/gates/g 'gate g: shut'
    assert_true has_row b/gates/g '迁移 🚧' held a
    assert_output '迁移 🚧' eval_json 'it["holds"][0]["name"]' < <(coordfs status b/gates/g --json)
}

@test "a job shows which shards drain, and a run's progress" {
    start_instance one "$JOB_A" --items /x --grace 10m -- "$IGNORE_SIGTERM" lock one
    wait_until has_row "$JOB_B" /x running one
    assert_true has_row "$JOB_B" 'job j: run 1, settled'
    wait_until has_row "$JOB_B" '1 of 1 running'
    touch "$JOB_A/instances/one/.drain"
    wait_until has_row "$JOB_B" /x draining one
    assert_true has_row "$JOB_B" one draining a 1
    send_signal KILL one

    run -75 coordfs work "$JOB_A" --items true,false --once --retries 0 -- {}
    assert_true has_row "$JOB_B" '1 of 2 finished, 1 failed, 0 pending'
    assert_output "[('true', None, 'finished'), ('false', None, 'failed')]" \
        eval_json '[(i["name"], i["owner"], i["state"]) for i in it["items"]]' \
        < <(coordfs status "$JOB_B" --json)
}

@test "colour needs a terminal, and NO_COLOR turns it off" {
    mkdir "$TEST_DIR/a/gates/g"
    spawn_on_terminal colour env -u NO_COLOR coordfs status a/gates/g
    assert_process_succeeds colour $'gate g: \e[32mopen\e[m\r'
    spawn_on_terminal plain env NO_COLOR=1 coordfs status a/gates/g
    assert_process_succeeds plain $'gate g: open\r'
}

@test "--watch redraws a terminal, and otherwise prints each change, until the object is gone" {
    mkdir "$TEST_DIR/a/gates/g"
    spawn_on_terminal screen env NO_COLOR=1 coordfs status a/gates/g --watch
    spawn stream coordfs status a/gates/g --watch --json
    wait_for_output screen $'\e\\[H.*gate g: open'
    wait_for_output stream '"state":"open"'
    touch b/gates/g/hold
    wait_for_output screen 'gate g: shut'
    wait_for_output stream '"state":"shut"'
    wait_for_output screen 'hold +held +b +[1-9][0-9.]*s'
    assert_true has_line_count 2 stream.out
    send_keys screen '\003'
    assert_exit_status 130 screen
    rm -r b/gates/g
    assert_exit_status 125 stream 'cannot show a/gates/g'
}

@test "--watch outlasts an outage" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    mkdir a/gates/g
    spawn stream coordfs status c/gates/g --watch
    wait_for_output stream open
    proxy_control c cut
    wait_until grep -q 'cannot reach ZooKeeper' stream.err
    touch a/gates/g/hold
    proxy_control c pass
    wait_for_output stream shut
}
