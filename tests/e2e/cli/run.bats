#!/usr/bin/env bats
# `coordfs run`, and the program's own options.
# shellcheck disable=SC2016,SC2154

load ../helpers/commands

# start_member NAME BARRIER_DIR ARGUMENT...: spawns `coordfs run --size 2`.
start_member() {
    spawn "$1" coordfs run "$2" --size 2 --name "$1" "${@:3}"
}

wait_until_joined() {
    wait_until grep -q "^member $1"$'\t' "$BARRIER_A/status"
}

wait_until_idle() {
    wait_until status_field_equals "$BARRIER_A" phase idle
}

@test "--help and --version" {
    [[ $(coordfs --version) =~ ^coordfs\ [0-9]+\.[0-9]+\.[0-9]+$ ]]
    local command option
    for command in run work status; do
        assert_contains "$(coordfs --help)" "  $command "
        assert_contains "$(coordfs "$command" --help)" "Usage: coordfs $command"
        assert_contains "$(coordfs help "$command")" "Usage: coordfs $command"
        for option in $(coordfs "$command" --help | grep -o -- '--[a-z][a-z-]*'); do
            assert_contains "$(<"$REPO_DIR/docs/commands.md")" "$option"
        done
    done
    assert_cli_error 125 'no command' coordfs
    assert_cli_error 125 "'walk' is not a command" coordfs walk
    assert_cli_error 125 'fusermount3 -u' coordfs umount a
}

@test "a usage error is one line and status 125, and changes nothing" {
    assert_cli_error 125 'needs a command after --' coordfs run "$BARRIER_A" true
    assert_cli_error 125 'goes after --' coordfs run "$BARRIER_A" ls -l
    assert_cli_error 125 "needs a barrier's directory" coordfs run -- true
    assert_cli_error 125 "'--fast' is not an option" coordfs run "$BARRIER_A" --fast -- true
    assert_cli_error 125 '--size needs a value' coordfs run "$BARRIER_A" --size -- true
    local size name
    for size in 0 -1 five 10001; do
        assert_cli_error 125 'from 1 to 10000' coordfs run "$BARRIER_A" --size "$size" -- true
    done
    for name in ready .hidden a/b $'\e[2J' ''; do
        assert_cli_error 125 'cannot name a member' \
            coordfs run "$BARRIER_A" --size 1 --name "$name" -- true
        assert_not_contains "$stderr" $'\e'
    done
    assert_cli_error 125 'needs a duration' coordfs run "$BARRIER_A" --timeout soon -- true
    assert_output '' ls "$TEST_DIR/a/barriers"
}

@test "a path that is not a barrier is rejected, and nothing is created outside a mount" {
    mkdir -p plain/barriers "$TEST_DIR/a/gates/g"
    local path
    for path in plain/barriers/x plain "$TEST_DIR"/a{/barrier/x,/gates/g,/gates/x,}; do
        assert_cli_error 125 'is not a barrier' coordfs run "$path" --size 1 -- true
    done
    assert_output '' ls plain/barriers
    assert_cli_error 125 'give one with --size' coordfs run "$BARRIER_A" -- true
}

@test "no member starts before all have joined, or exits before all have succeeded" {
    mkfifo go
    start_member w10 "$BARRIER_A" -- touch w10-ran
    wait_until_joined w10
    assert_fails test -e w10-ran
    start_member w2 "$BARRIER_B" -- cat go
    wait_until grep -q $'^member w10\tfinished' "$BARRIER_A/status"
    assert_true is_running w10
    echo now >go
    assert_process_succeeds w10 ''
    assert_process_succeeds w2 now
    assert_equal "$stderr" ''
    wait_until_idle
}

@test "the command receives its round, rank and leader" {
    local round script='echo $COORDFS_BARRIER $COORDFS_ROUND $COORDFS_RANK/$COORDFS_SIZE'
    script+=' $COORDFS_LEADER@$COORDFS_LEADER_HOST'
    for round in 1 2; do
        COORDFS_RANK=inherited start_member w10 a/barriers/x/ -- sh -c "$script"
        start_member w2 "$BARRIER_B" -- sh -c "$script"
        assert_process_succeeds w10 "$BARRIER_A $round 1/2 w2@b"
        assert_process_succeeds w2 "$BARRIER_B $round 0/2 w2@b"
    done
}

@test "arguments and standard input reach the command untouched, and no descriptor leaks" {
    assert_output $'$HOME\n* ;\n--\n{}' coordfs run "$BARRIER_A" --size 1 -- \
        printf '%s\n' '$HOME' '* ;' -- {}
    assert_output hello coordfs run "$BARRIER_A" -- cat <<<hello
    assert_output '' coordfs run "$BARRIER_A" -- find /proc/self/fd -lname "$TEST_DIR/a/*"
}

@test "the name is HOST-PID, or HOST where members are expected" {
    spawn one coordfs run "$BARRIER_A" --size 1 -- printenv COORDFS_LEADER
    assert_process_succeeds one
    [[ $output =~ ^a-$(get_pid one)(-[0-9a-f]{8})?$ ]]
    wait_until_idle
    write_lines "$BARRIER_A/expect" b a
    spawn one coordfs run "$BARRIER_A" -- printenv COORDFS_RANK
    assert_output 0 coordfs run "$BARRIER_B" --size 2 -- printenv COORDFS_RANK
    assert_process_succeeds one 1
    assert_cli_error 125 'cannot join barrier x' coordfs run "$BARRIER_A" --name c -- true
}

@test "a failure keeps its own status, and the others get 75 and its name" {
    start_member good "$BARRIER_A" -- true
    start_member bad "$BARRIER_B" -- sh -c 'exit 3'
    assert_exit_status 3 bad 'sh exited with status 3'
    assert_exit_status 75 good 'bad failed: its command exited with status 3'

    start_member good "$BARRIER_A" -- true
    start_member bad "$BARRIER_B" -- sh -c 'kill -SEGV $$'
    assert_exit_status 139 bad SIGSEGV
    assert_exit_status 75 good SIGSEGV

    start_member good "$BARRIER_A" -- true
    start_member fixed "$BARRIER_B" -- true
    assert_process_succeeds good
    assert_process_succeeds fixed
}

@test "a command that is missing gives 127, and one that cannot run 126" {
    start_member good "$BARRIER_A" -- true
    start_member bad "$BARRIER_B" -- no-such-command
    assert_exit_status 127 bad 'cannot run no-such-command'
    assert_exit_status 75 good 'bad cannot run its command'
    assert_cli_error 127 'sh -c' coordfs run "$TEST_DIR/a/barriers/y" --size 1 -- 'echo hi'
    touch not-executable
    assert_cli_error 126 'Permission denied' coordfs run "$TEST_DIR/a/barriers/y" --size 1 -- \
        ./not-executable
}

@test "kill -9 of a member breaks the round and stops its command" {
    start_member good "$BARRIER_A" -- true
    COORDFS_ITEM=x start_member faulted "$BARRIER_B" -- "${SLEEPER[@]}"
    wait_until output_equals x list_live_workers
    kill -KILL "$(get_pid faulted)"
    assert_exit_status 75 good faulted
    wait_until output_equals '' list_live_workers
}

@test "members that are killed at any moment of joining leave nothing" {
    local delay
    for delay in {10..80}; do
        timeout -s KILL "${delay}e-4" coordfs run "$BARRIER_A" --size 99 -- true || true
    done 2>/dev/null
    start_member last "$BARRIER_A" --size 99 -- true
    wait_until_joined last
    wait_until output_equals $'last\tjoined\ta' get_status_field "$BARRIER_B" member
}

@test "a command that exits 0 on SIGTERM has not succeeded" {
    start_member good "$BARRIER_A" -- true
    start_member stopped "$BARRIER_B" -- sh -c 'trap "exit 0" TERM; touch started; sleep 600 & wait'
    wait_until test -e started
    kill -TERM "$(get_pid stopped)"
    assert_exit_status 143 stopped 'stopped by SIGTERM'
    assert_exit_status 75 good stopped
}

@test "--fail-fast stops the command and its children; without it the command continues" {
    mkfifo go
    spawn default coordfs run "$BARRIER_A" --size 3 -- cat go
    spawn fail-fast coordfs run "$BARRIER_A" --size 3 --fail-fast -- \
        sh -c 'sleep 600 & echo x $! >started; wait'
    spawn bad coordfs run "$BARRIER_B" --size 3 -- \
        sh -c 'until test -s started; do sleep 0.01; done; false'
    assert_exit_status 75 fail-fast 'exited with status 1'
    assert_output '' list_live_workers
    echo 'went on' >go
    assert_exit_status 75 default
    assert_equal "$output" 'went on'
    coordfs run "$TEST_DIR/a/barriers/y" --size 1 --fail-fast -- true
}

@test "--timeout withdraws, and names the missing members" {
    mkdir "$BARRIER_A"
    write_lines "$BARRIER_A/expect" a b
    assert_cli_error 124 'missing: b' coordfs run "$BARRIER_A" --timeout 1s -- touch ran
    assert_fails test -e ran
    wait_until_idle
    assert_status_field "$BARRIER_A" reason ''
}

@test "--timeout bounds an excess join, and not the command" {
    mkfifo go
    spawn first coordfs run "$BARRIER_A" --size 1 --name first --timeout 2s -- cat go
    wait_until status_field_equals "$BARRIER_A" phase running
    assert_cli_error 124 'has not finished (first)' coordfs run "$BARRIER_B" --timeout 2.1 -- true
    echo >go
    assert_process_succeeds first
    wait_until_idle
}

@test "--done-timeout aborts the round" {
    start_member slow "$BARRIER_A" --fail-fast -- sleep 600
    start_member quick "$BARRIER_B" --done-timeout 500ms -- true
    assert_exit_status 124 quick 'has not finished (slow)'
    assert_exit_status 75 slow 'quick timed out after 500ms'
}

@test "a signal ends a wait with 128+N, and Ctrl-Z does not" {
    start_member waiter "$BARRIER_A" -- true
    wait_until_joined waiter
    send_signal TERM waiter
    assert_exit_status 143 waiter 'interrupted by SIGTERM'
    wait_until_idle

    start_member waiter "$BARRIER_A" -- true
    wait_until_joined waiter
    send_signal STOP waiter
    send_signal CONT waiter
    start_member other "$BARRIER_B" -- true
    assert_process_succeeds waiter
    assert_process_succeeds other
}

@test "a name in use is refused, and its owner is not disturbed" {
    start_member same "$BARRIER_A" -- true
    wait_until_joined same
    assert_cli_error 125 'the name same is in use' coordfs run "$BARRIER_A" --name same \
        --timeout 1s -- true
    assert_cli_error 125 'the name same is in use' coordfs run "$BARRIER_B" --name same \
        --timeout 1s -- true
    assert_cli_error 125 'cannot set the size' coordfs run "$BARRIER_B" --size 3 -- true
    coordfs run "$BARRIER_B" -- true
    assert_process_succeeds same
}

@test "--rm: the last member to leave removes the barrier, also in a loop" {
    run_in_loop() { for _ in {1..30}; do coordfs run "$1" --size 2 --rm -- true || return; done; }
    spawn one run_in_loop "$BARRIER_A"
    spawn two run_in_loop "$BARRIER_B"
    assert_process_succeeds one
    assert_process_succeeds two
    assert_output '' ls "$TEST_DIR/a/barriers"
}

@test "a killed mount gives status 125 on its host, and 75 on the others" {
    SESSION_TIMEOUT=2s start_mount c
    mkfifo go
    start_member on-a "$BARRIER_A" -- cat go
    start_member on-c "$TEST_DIR/c/barriers/x" -- true
    wait_until status_field_equals "$BARRIER_A" phase running
    start_member later "$TEST_DIR/c/barriers/y" -- true
    wait_until test -e "$TEST_DIR/a/barriers/y/later"
    kill_mount c
    assert_exit_status 125 later 'mount it again'
    assert_exit_status 125 on-c
    echo >go
    wait_for_exit on-a

    SESSION_TIMEOUT=2s start_mount c
    wait_until_idle
    start_member on-a "$BARRIER_A" -- true
    start_member on-c "$TEST_DIR/c/barriers/x" -- sleep 600
    wait_until status_field_equals "$BARRIER_A" phase running
    kill_mount c
    assert_exit_status 75 on-a on-c
}

@test "a signal ends a wait even while the mount is frozen" {
    start_member waiter "$BARRIER_A" -- true
    wait_until is_polling waiter
    send_signal STOP a
    send_signal TERM waiter
    assert_exit_status 143 waiter 'the mount does not respond'
}

@test "on a terminal a long wait shows the joined and missing members, and Ctrl-C ends it" {
    mkdir "$BARRIER_A"
    write_lines "$BARRIER_A/expect" a b
    spawn_on_terminal screen coordfs run "$BARRIER_A" -- true
    wait_for_output screen '1 of 2 has joined \(a\); missing: b'
    send_keys screen '\003'
    assert_exit_status 130 screen
    wait_until_idle
}

@test "the command can read the terminal" {
    spawn_on_terminal screen coordfs run "$BARRIER_A" --size 1 -- \
        sh -c 'read -r line && echo "got $line"'
    send_keys screen 'keys\n'
    assert_process_succeeds screen
    assert_contains "$output" 'got keys'
}
