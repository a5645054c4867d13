#!/usr/bin/env bats
# Blocking reads and their errors, with each common reader and each signal.
# shellcheck disable=SC2016,SC2154

load ../helpers/barriers

READERS=(cat busybox-cat bash-read bash-substitution dash-read python python-copy cp)

# Bash's $(<file) fails when it is suspended; see shell-usage.bats.
start_resumable_readers() {
    start_readers "$1"
    send_signal TERM bash-substitution
    wait_for_exit bash-substitution
    READERS=(cat busybox-cat bash-read dash-read python python-copy cp)
}

start_readers() {
    spawn cat cat "$1"
    spawn busybox-cat busybox cat "$1"
    spawn bash-read bash -c 'read -r line <"$0" && echo "$line"' "$1"
    spawn bash-substitution bash -c 'text=$(<"$0") && echo "$text"' "$1"
    spawn dash-read dash -c 'read -r line <"$0" && echo "$line"' "$1"
    spawn python /usr/bin/python3 -Sc 'import sys; print(open(sys.argv[1]).read(), end="")' "$1"
    # These two try sendfile or copy_file_range, which go by the file's size.
    spawn python-copy /usr/bin/python3 -Sc 'import shutil, sys
shutil.copyfile(sys.argv[1], "copy"); print(open("copy").read(), end="")' "$1"
    spawn cp cp "$1" /dev/stdout
    assert_blocked a "${READERS[@]}"
}

for_each_reader() {
    local reader
    for reader in "${READERS[@]}"; do "$@" "$reader"; done
}

assert_prints_round_1() {
    assert_process_succeeds "$1" 1
    cmp "$TEST_DIR/$1.out" <(echo 1)
}

is_stopped() {
    [[ $(ps -o state= -p "$(get_pid "$1")") == T ]]
}

# Twice, because the first interrupts the open and the second the read.
suspend_and_resume_readers() {
    for _ in 1 2; do
        for_each_reader send_signal TSTP
        for_each_reader wait_until is_stopped
        wait_for_pending_count a 0
        for_each_reader send_signal CONT
        assert_blocked a "${READERS[@]}"
    done
}

@test "every reader blocks, then prints the outcome" {
    start_round "$BARRIER_B/one"
    start_readers "$BARRIER_A/done"
    finish_members "$BARRIER_B/one"
    for_each_reader assert_prints_round_1
}

@test "every reader fails, and prints nothing, when the round breaks" {
    start_round "$BARRIER_B/one"
    start_readers "$BARRIER_A/done"
    rm "$BARRIER_B/one"
    for_each_reader assert_process_errno EOWNERDEAD
}

@test "every reader but \$(<file) continues to wait after Ctrl-Z and fg" {
    start_round "$BARRIER_B/one"
    start_resumable_readers "$BARRIER_A/done"
    suspend_and_resume_readers
    finish_members "$BARRIER_B/one"
    for_each_reader assert_prints_round_1
}

@test "after Ctrl-Z and fg a failure prints nothing, and fails each reader" {
    start_round "$BARRIER_B/one"
    start_resumable_readers "$BARRIER_A/done"
    suspend_and_resume_readers
    rm "$BARRIER_B/one"
    for_each_reader assert_interrupted
}

assert_interrupted() {
    wait_for_exit "$1"
    ((status != 0))
    assert_equal "$output" ''
}

@test "Ctrl-C, SIGTERM and kill -9 end every reader, and change nothing else" {
    start_round "$BARRIER_A/one"
    local name
    for name in INT TERM KILL; do
        start_readers "$BARRIER_A/done"
        for_each_reader send_signal "$name"
        for_each_reader assert_interrupted
        wait_for_pending_count a 0
    done
    assert_status_field "$BARRIER_B" member $'one\trunning\ta'
    finish_members "$BARRIER_A/one"
    assert_output 1 cat "$BARRIER_A/done"
}

@test "timeout(1) ends a wait, and changes nothing" {
    echo 2 >"$BARRIER_A/size"
    touch "$BARRIER_A/one" "$GATE_A/hold"
    local file
    for file in "$BARRIER_A/ready" "$BARRIER_A/done" "$GATE_A/ready"; do
        run -124 timeout 0.1 cat "$file"
        assert_equal "$output" ''
    done
    wait_for_pending_count a 0
    assert_output one list_members "$BARRIER_B"
}

@test "a shell's wait survives the end of its background children" {
    start_round "$BARRIER_B/one"
    spawn shell bash -c 'sleep 600 & echo $! >child; read -r line <"$0" && echo "$line"' \
        "$BARRIER_A/done"
    assert_blocked a shell
    kill "$(<child)"
    wait_until not is_pid_alive "$(<child)"
    assert_blocked a shell
    finish_members "$BARRIER_B/one"
    assert_process_succeeds shell 1
}

# start_substitution FILE: a script that has a background child and a trap, and waits in $(<FILE).
start_substitution() {
    spawn shell bash -c 'set -e; trap : USR1; sleep 600 & echo $! >child; text=$(<"$0")
echo "passed $text"' "$1"
    wait_until status_field_equals "$TEST_DIR/a" waiting 1
}

# The daemon handles requests in order, so `status` reflects the interrupt.
end_background_child() {
    kill "$(<child)"
    wait_until not is_pid_alive "$(<child)"
    wait_for_pending_count a 1
    assert_blocked a shell
}

@test "bash's \$(<file) fails with a wait that SIGCHLD has interrupted" {
    echo 2 >"$BARRIER_A/size"
    touch "$BARRIER_A/one" "$GATE_B/hold"
    start_substitution "$BARRIER_A/ready"
    end_background_child
    echo stop >"$BARRIER_B/abort"
    assert_process_errno ECANCELED shell

    spawn_lock_holder owner "$GATE_B/hold"
    start_substitution "$GATE_A/ready"
    end_background_child
    send_signal KILL owner
    assert_process_errno EOWNERDEAD shell
}

@test "after SIGCHLD, bash's \$(<file) can still be killed, or succeed" {
    touch "$GATE_B/hold"
    local name
    for name in TERM KILL; do
        start_substitution "$GATE_A/ready"
        end_background_child
        send_signal "$name" shell
        assert_interrupted shell
    done
    start_substitution "$GATE_A/ready"
    end_background_child
    rm "$GATE_B/hold"
    assert_process_succeeds shell 'passed open'
}

@test "a trapped signal fails bash's \$(<file), which would ignore a later error" {
    touch "$GATE_B/hold"
    start_substitution "$GATE_A/ready"
    kill -USR1 "$(get_pid shell)"
    wait_for_exit shell
    assert_contains "$stderr" 'Interrupted system call'
    assert_equal "$status:$output" 1:
}

@test "signals that race with opens neither hang nor crash the mount" {
    touch "$GATE_A/hold"
    local pause
    for pause in {1..60}; do
        assert_fails timeout -s KILL "$((pause * 50))e-6" cat "$GATE_A/ready"
    done 2>/dev/null
    wait_for_pending_count a 0
}

spawn_poller() {
    spawn "$1" /usr/bin/python3 "$HELPERS_DIR/waiter.py" poll "$2"
    wait_until grep -q polling "$TEST_DIR/$1.err"
}

@test "O_NONBLOCK opens immediately, reads EAGAIN, and poll wakes for a success or a failure" {
    echo 1 >"$BARRIER_A/size"
    touch "$GATE_B/hold"
    spawn_poller ready "$BARRIER_A/ready"
    spawn_poller outcome "$BARRIER_A/done"
    spawn_poller gate "$GATE_A/ready"
    touch "$BARRIER_B/one"
    assert_process_succeeds ready one
    assert_true is_running outcome
    rm "$BARRIER_B/one" "$GATE_B/hold"
    assert_process_errno EOWNERDEAD outcome
    assert_process_succeeds gate open
}

@test "a blocked join can be interrupted, and never takes effect" {
    start_round "$BARRIER_A/one"
    local name
    for name in INT KILL; do
        spawn excess touch "$BARRIER_A/excess"
        assert_blocked a excess
        send_signal "$name" excess
        assert_interrupted excess
    done
    assert_fails test -e "$BARRIER_A/excess"
    finish_members "$BARRIER_A/one"
    rm "$BARRIER_A/one"
    wait_until status_field_equals "$BARRIER_B" phase idle
    assert_output '' list_members "$BARRIER_A"
    assert_status_field "$BARRIER_A" round 1
}

@test "a blocked join survives Ctrl-Z and fg" {
    start_round "$BARRIER_A/one"
    spawn excess touch "$BARRIER_A/excess"
    assert_blocked a excess
    send_signal TSTP excess
    wait_until is_stopped excess
    send_signal CONT excess
    finish_members "$BARRIER_A/one"
    rm "$BARRIER_A/one"
    wait_for_exit excess
    # Either outcome is valid, as long as the exit status agrees with it.
    if ((status == 0)); then
        assert_output excess list_members "$BARRIER_B"
    else
        assert_output '' list_members "$BARRIER_B"
    fi
}

@test "a wait for a lock can time out, be interrupted, and succeed" {
    spawn_lock_holder first "$GATE_A/hold"
    assert_fails flock -n "$GATE_A/hold" true
    assert_fails flock -w 0.05 "$GATE_A/hold" true
    spawn interrupted flock "$GATE_A/hold" true
    assert_blocked a interrupted
    send_signal INT interrupted
    assert_interrupted interrupted
    spawn waiter flock "$GATE_A/hold" echo mine
    assert_blocked a waiter
    send_signal KILL first
    assert_process_succeeds waiter mine
}

@test "blocked readers do not delay the release of a lock" {
    start_round "$BARRIER_A/one"
    spawn_lock_holder owner "$BARRIER_A/one" '<'
    touch "$GATE_A/hold"
    spawn readers /usr/bin/python3 "$HELPERS_DIR/waiter.py" crowd 50 "$GATE_A/ready"
    wait_for_pending_count a 50
    send_signal KILL owner
    assert_errno EOWNERDEAD cat "$BARRIER_B/done"
}

@test "a roster longer than the file's stated size arrives whole, also a byte at a time" {
    local roster
    mapfile -t roster < <(printf '%0200d\n' {1..30} | sed 's/^0/w/' | sort -V)
    start_round "${roster[@]/#/$BARRIER_A/}"
    assert_output "$(cat "$BARRIER_A/ready")" busybox cat "$BARRIER_B/ready"
    assert_output "$(cat "$BARRIER_A/ready")" dash \
        -c 'while read -r name; do echo "$name"; done <"$0"' "$BARRIER_B/ready"
    assert_output "$(print_lines "${roster[@]}" | sort)" sort "$BARRIER_B/ready"
}

@test "ls -l, stat, grep -r and status never wait for a phase" {
    echo 2 >"$BARRIER_A/size"
    touch "$BARRIER_A/one" "$GATE_A/hold"
    ls -lR "$TEST_DIR/a" >/dev/null
    stat "$BARRIER_A/ready" "$BARRIER_A/done" "$GATE_A/ready" >/dev/null
    run grep -rs 'phase gathering' "$TEST_DIR/a/barriers" "$TEST_DIR/a/gates"
    assert_contains "$output" "$BARRIER_A/status"
}

@test "every reader gets an error when the mount is stopped" {
    start_round "$BARRIER_B/one"
    start_readers "$BARRIER_A/done"
    stop_mount a
    for_each_reader assert_interrupted
}
