#!/usr/bin/env bats
# Directories and names: creation, removal, invalid names, and visibility on other mounts.

load ../helpers/barriers

@test "a mount, a barrier and a gate list their built-in files" {
    assert_output "$(print_lines barriers errors gates jobs status)" ls -A "$TEST_DIR/b"
    assert_output "$(print_lines abort 'done' expect finished ready size status)" ls -A "$BARRIER_B"
    assert_output "$(print_lines ready status)" ls -A "$GATE_B"
}

@test "mkdir of what exists gives EEXIST, and racing mkdir -p all succeed" {
    assert_errno EEXIST mkdir "$BARRIER_B"
    assert_errno EEXIST mkdir "$GATE_B"
    local i
    for i in {1..3}; do
        spawn "a$i" mkdir -p "$TEST_DIR/a"/{barriers,gates}/n{1..10}
        spawn "b$i" mkdir -p "$TEST_DIR/b"/{barriers,gates}/n{1..10}
    done
    for i in {a,b}{1..3}; do assert_process_succeeds "$i"; done
    assert_output 11 wc -l < <(ls "$TEST_DIR/a/barriers")
}

@test "the error for touching a barrier suggests mkdir, and for writing to a member touch" {
    assert_logged_error a EPERM 'use mkdir' touch "$TEST_DIR/a/barriers/y"
    echo 2 >"$BARRIER_A/size"
    assert_logged_error a EPERM 'use touch' write_lines "$BARRIER_A/szie" 2
    assert_status_field "$BARRIER_A" phase idle
}

@test "a misspelt name is an error, never a pass" {
    assert_errno ENOENT cat "$TEST_DIR/a/barriers/y/ready"
    assert_errno ENOENT cat "$TEST_DIR/a/gates/h/ready"
    assert_errno ENOENT cat "$BARRIER_A/raedy"
    assert_errno ENOENT touch "$TEST_DIR/a/gates/h/hold"
    assert_errno ENOENT rm "$BARRIER_A/nobody"
    assert_errno ENOENT rmdir "$TEST_DIR/a/barriers/y"
    assert_output x ls "$TEST_DIR/b/barriers"
}

@test "unsupported operations fail, and change nothing" {
    echo 2 >"$BARRIER_A/size"
    touch "$BARRIER_A/one"
    assert_fails touch "$TEST_DIR/a/file"
    assert_fails mkdir "$TEST_DIR/a/directory"
    assert_fails touch "$TEST_DIR/a/barriers/file"
    assert_fails mkdir "$BARRIER_A/directory"
    assert_fails mkdir "$GATE_A/directory"
    assert_fails ln -s one "$BARRIER_A/link"
    assert_fails ln "$BARRIER_A/one" "$BARRIER_A/link"
    assert_fails mkfifo "$BARRIER_A/fifo"
    assert_fails mv "$BARRIER_A/one" "$BARRIER_A/two"
    assert_fails mv "$BARRIER_A" "$TEST_DIR/a/barriers/y"
    assert_fails write_lines "$BARRIER_A/ready" text
    assert_fails write_lines "$BARRIER_A/status" text
    assert_fails write_lines "$TEST_DIR/a/errors" text
    assert_output one list_members "$BARRIER_B"
    assert_output '' list_members "$GATE_B"
    assert_output x ls "$TEST_DIR/b/barriers"
}

@test "rmdir gives EBUSY while there are members or holds, and then leaves no znode" {
    echo 2 >"$BARRIER_A/size"
    touch "$BARRIER_A/one" "$GATE_A/hold"
    assert_logged_error b EBUSY /barriers/x rmdir "$BARRIER_B"
    assert_logged_error b EBUSY /gates/g rmdir "$GATE_B"
    rm "$BARRIER_A/one" "$GATE_A/hold"
    rmdir "$BARRIER_B" "$GATE_B"
    assert_output '' zk tree barriers
    assert_output '' zk tree gates
}

@test "rmdir retries until another mount's departure from a completed round is visible" {
    for _ in {1..5}; do
        complete_round "$BARRIER_A/one"
        rm "$BARRIER_A/one"
        rmdir "$BARRIER_B"
        mkdir "$BARRIER_A"
    done
}

@test "rm -r evicts members and removes holds" {
    start_round "$BARRIER_A/one" "$BARRIER_B/two"
    finish_members "$BARRIER_B/two"
    touch "$GATE_A/hold"
    spawn outcome cat "$BARRIER_A/done"
    assert_blocked a outcome
    rm -r "$BARRIER_B" "$GATE_B"
    wait_for_exit outcome
    assert_not_equal "$status" 0
    assert_output '' ls "$TEST_DIR/a/barriers"
    assert_output '' ls "$TEST_DIR/a/gates"
}

@test "unlinking a built-in file or directory does nothing" {
    echo 2 >"$BARRIER_A/size"
    rm "$BARRIER_A"/{size,expect,ready,done,abort,status} "$GATE_A"/{ready,status} \
        "$TEST_DIR/a"/{status,errors}
    rmdir "$BARRIER_A/finished" "$TEST_DIR/a/jobs"
    assert_output 2 cat "$BARRIER_A/size"
    assert_output open cat "$GATE_A/ready"
    test -d "$BARRIER_A/finished" -a -d "$TEST_DIR/a/jobs" -a -f "$TEST_DIR/a/errors"
}

@test "a waiter on a removed barrier gets EIDRM, even if it is created again immediately" {
    spawn on-a cat "$BARRIER_A/ready"
    spawn on-b cat "$BARRIER_B/done"
    assert_blocked a on-a
    assert_blocked b on-b
    send_signal STOP b
    rmdir "$BARRIER_A"
    mkdir "$BARRIER_A"
    complete_round "$BARRIER_A/one"
    send_signal CONT b
    assert_process_errno EIDRM on-a
    assert_process_errno EIDRM on-b
}

@test "a barrier that is created again has no previous state" {
    complete_round "$BARRIER_A/one" "$BARRIER_B/two"
    rm "$BARRIER_A/one" "$BARRIER_B/two"
    rmdir "$BARRIER_A"
    mkdir "$BARRIER_A"
    assert_status_field "$BARRIER_B" size 0
    assert_would_block "$BARRIER_B/done"
    complete_round "$BARRIER_B/one"
    assert_output 1 cat "$BARRIER_B/done"
}

# With the delay, mount c is notified of each change only after the call that must see it starts.
@test "listings, settings, a gate's ready and a missing directory are never stale" {
    start_proxied_mount c
    proxy_control c delay 5
    local i
    for i in {2..6}; do
        assert_fails test -e "$TEST_DIR/c/barriers/n$i"
        mkdir "$TEST_DIR/a/barriers/n$i"
        test -d "$TEST_DIR/c/barriers/n$i"
        rmdir "$TEST_DIR/a/barriers/n$i"
        assert_output x ls "$TEST_DIR/c/barriers"
        echo "$i" >"$BARRIER_A/size"
        assert_equal "$(<"$BARRIER_C/size")" "$i"
        : >"$BARRIER_A/one"
        assert_equal "$(echo "$BARRIER_C"/o*)" "$BARRIER_C/one"
        rm "$BARRIER_A/one"
        assert_output '' list_members "$BARRIER_C"
        : >"$GATE_A/hold"
        assert_would_block "$GATE_C/ready"
        rm "$GATE_A/hold"
        assert_output open dd if="$GATE_C/ready" status=none
    done
}

@test "stat of a member or a removed directory catches up" {
    echo 2 >"$BARRIER_A/size"
    touch "$BARRIER_A/one"
    wait_until test -f "$BARRIER_B/one"
    rm "$BARRIER_A/one"
    wait_until not test -e "$BARRIER_B/one"
    rmdir "$BARRIER_A"
    wait_until not test -e "$BARRIER_B"
}

@test "names may be in any script, with spaces, % and what ZooKeeper itself rejects" {
    local name
    for name in 备份 '🚀 go' 'two words' '100%' '%2F' '%25' '-n' 'a.b.1' $'\xee\x80\x80' $'latin\xe9' \
        "q'\"\\\$(x)" zookeeper; do
        local path_a=$TEST_DIR/a/barriers/$name path_b=$TEST_DIR/b/barriers/$name
        mkdir "$path_a" "$TEST_DIR/a/gates/$name"
        echo 1 >"$path_b/size"
        touch "$path_a/$name" "$TEST_DIR/a/gates/$name/$name"
        assert_output "$name" cat "$path_b/ready"
        assert_output a cat "$path_b/$name"
        finish_members "$path_a/$name"
        assert_output "$name" ls "$path_b/finished"
        assert_output 1 cat "$path_b/done"
        rm "$path_a/$name" "$TEST_DIR/b/gates/$name/$name"
        rmdir "$path_b" "$TEST_DIR/b/gates/$name"
    done
}

@test "a control character or a leading dot is refused in any name" {
    echo 2 >"$BARRIER_A/size"
    local name
    for name in .hidden $'new\nline' $'tab\tbed' $'\e[31m' $'del\x7f' $'c1\xc2\x9b'; do
        assert_logged_error a EINVAL /barriers/x/ touch "$BARRIER_A/$name"
        assert_logged_error a EINVAL /gates/g/ touch "$GATE_A/$name"
        assert_logged_error a EINVAL /barriers/ mkdir "$TEST_DIR/a/barriers/$name"
    done
    assert_output '' list_members "$BARRIER_B"
    assert_output '' list_members "$GATE_B"
    assert_output x ls -A "$TEST_DIR/b/barriers"
    assert_fails grep '[[:cntrl:]]' "$TEST_DIR/a/errors"
}

@test "a reserved name cannot be a member or a hold" {
    echo 1 >"$BARRIER_A/size"
    local name
    for name in size expect ready 'done' abort status finished events; do
        touch "$BARRIER_A/$name" "$GATE_A/$name" 2>/dev/null || true
        assert_fails touch "$BARRIER_A/finished/$name"
    done
    assert_logged_error a EINVAL reserved touch "$BARRIER_A/events"
    assert_logged_error a EINVAL reserved touch "$GATE_A/done"
    assert_status_field "$BARRIER_B" phase idle
    assert_output open cat "$GATE_B/ready"
}

@test "errors has a line for each error on its own mount: time, path, cause and remedy" {
    assert_fails touch "$BARRIER_A/early"
    assert_fails write_lines "$BARRIER_A/size" five
    local line='^[0-9T:-]{19}Z /barriers/x/(early|size): .+; .+\.$'
    assert_output 2 grep -Ec "$line" "$TEST_DIR/a/errors"
    assert_output 2 wc -l <"$TEST_DIR/a/errors"
    assert_output '' cat "$TEST_DIR/b/errors"
}

@test "errors keeps only the latest lines" {
    local i
    for i in {1..1500}; do { : >"$BARRIER_A/.n$i"; } 2>/dev/null || true; done
    assert_contains "$(get_last_error a)" .n1500
    (($(wc -l <"$TEST_DIR/a/errors") < 1500))
}

@test "a foreign znode is an error for its own barrier alone" {
    zk create barriers/foreign 'not ours'
    assert_logged_error a EBADMSG foreign cat "$TEST_DIR/a/barriers/foreign/ready"
    complete_round "$BARRIER_A/one"
    assert_output "$(print_lines foreign x)" ls "$TEST_DIR/a/barriers"
}
