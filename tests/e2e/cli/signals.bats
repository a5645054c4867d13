#!/usr/bin/env bats
# `run` and `work` as wrappers: signals, pipes and the terminal.
# shellcheck disable=SC2016,SC2154

load ../helpers/commands

FORWARDED_SIGNALS=(USR1 USR2 ALRM VTALRM PROF XCPU IO PWR URG WINCH STKFLT RTMIN RTMAX)
# Appends the name of each of those signals to ./received, until ./release exists. It has a child
# that most of them would kill.
SIGNAL_RECORDER=(bash -c 'sleep 200 & echo "child $!" >started
    for name; do trap "echo $name >>received" "$name"; done; touch ready
    until test -e release; do sleep 0.01; done; kill $!' bash "${FORWARDED_SIGNALS[@]}")

# assert_forwards_signals NAME: the spawned process NAME wraps SIGNAL_RECORDER.
assert_forwards_signals() {
    local name
    wait_until test -e ready
    for name in "${FORWARDED_SIGNALS[@]}"; do
        kill -s "$name" "$(get_pid "$1")"
        wait_until grep -qx "$name" received
    done
    assert_output "${FORWARDED_SIGNALS[*]}" xargs <received
    assert_output child list_live_workers
    touch release
    assert_process_succeeds "$1"
}

# assert_ends_by_signal SIGNAL CMD...: CMD gets SIGNAL once ./ready exists.
assert_ends_by_signal() {
    rm -f ready command.pid
    spawn reporter /usr/bin/python3 "$HELPERS_DIR/report_end.py" "${@:2}"
    wait_until test -e ready -a -s command.pid
    kill -s "$1" "$(<command.pid)"
    assert_process_succeeds reporter "signal SIG$1"
}

# assert_ctrl_c_stops_script CMD...: CMD is followed by a command that sleeps.
assert_ctrl_c_stops_script() {
    spawn_on_terminal screen bash -c '"$@" sh -c "touch ready; exec sleep 200"; touch continued' \
        bash "$@"
    wait_until test -e ready
    send_keys screen '\003'
    assert_exit_status 130 screen
    assert_fails test -e continued
}

@test "Ctrl-C stops a script that calls run" {
    assert_ctrl_c_stops_script coordfs run "$BARRIER_A" --size 1 --
}

@test "Ctrl-C stops a script that calls work --once" {
    assert_ctrl_c_stops_script coordfs work "$JOB_A" --items x --once --
}

@test "run and work --once end by the signal that stopped them" {
    local name command=(sh -c 'touch ready; exec sleep 200')
    for name in INT TERM HUP QUIT; do
        assert_ends_by_signal "$name" coordfs run "$BARRIER_A" --size 1 -- "${command[@]}"
        assert_ends_by_signal "$name" coordfs work "$JOB_A" --items x --once -- "${command[@]}"
    done
    assert_output '' ls "$JOB_A/instances"
}

@test "run ends by the signal that interrupts its wait, and ignores SIGUSR1 there" {
    spawn reporter /usr/bin/python3 "$HELPERS_DIR/report_end.py" \
        coordfs run "$BARRIER_A" --size 2 --name w -- true
    wait_until test -e "$BARRIER_B/w" -a -s command.pid
    kill -USR1 "$(<command.pid)"
    kill -TERM "$(<command.pid)"
    assert_process_succeeds reporter 'signal SIGTERM'
}

@test "a command that exits 130 by itself does not make run end by a signal" {
    assert_output 'exit 130' /usr/bin/python3 "$HELPERS_DIR/report_end.py" \
        coordfs run "$BARRIER_A" --size 1 -- sh -c 'exit 130'
}

@test "run forwards the signals that programs use for their own purposes" {
    spawn wrapper coordfs run "$BARRIER_A" --size 1 -- "${SIGNAL_RECORDER[@]}"
    assert_forwards_signals wrapper
}

@test "work forwards those signals too, and its helper processes ignore them" {
    spawn wrapper coordfs work "$JOB_A" --items x --once --retries 0 -- "${SIGNAL_RECORDER[@]}"
    wait_until test -e ready
    local name
    for name in "${FORWARDED_SIGNALS[@]}"; do
        pgrep -P "$(get_pid wrapper)" '^(work-watchdog|proc-supervisor)$' |
            xargs bash -c 'kill -s "$0" "$@"' "$name"
    done
    assert_forwards_signals wrapper
}

@test "a worker's SIGTERM to its parent stops work" {
    run -0 coordfs work "$JOB_A" --items x -- sh -c 'kill -TERM $PPID; exec sleep 200'
    assert_output '' ls "$JOB_A/instances"
}

@test "work --once stops when its output has no reader, and marks nothing failed" {
    local handler job_count=0
    for handler in - "''"; do
        local job=$TEST_DIR/a/jobs/j$((++job_count))
        rm -f ran closed
        run -141 bash -o pipefail -c '"$@" 2>log | { head -n 1; exec <&-; touch closed; }' bash \
            coordfs work "$job" --items "$(seq -s , 300)" --once --parallel 2 -- \
            sh -c "trap $handler PIPE"'
            echo "$0" >>ran
            test "$0" = 1 || until test -e closed; do sleep 0.01; done; echo "$0"' {}
        assert_equal "$output" 1
        assert_contains "$(<log)" 'its output has no reader'
        assert_output '' ls "$job/failed"
        # Item 1, and at most one more in each slot.
        (($(wc -l <ran) <= 3))
    done
}

@test "a worker that dies of SIGPIPE from a pipe of its own has failed" {
    run -75 coordfs work "$JOB_A" --items x --once --retries 0 -- sh -c 'kill -PIPE $$'
    assert_output x ls "$JOB_A/failed"
}

@test "a worker cannot open /dev/tty, and can write to the terminal" {
    spawn_on_terminal screen coordfs work "$JOB_A" --items x --once --retries 0 -- \
        sh -c 'stty tostop <&1; echo written; cat /dev/tty 2>cat.err'
    assert_exit_status 75 screen
    assert_contains "$output" written
    assert_contains "$(<cat.err)" '/dev/tty: No such device or address'
}

@test "Ctrl-Z stops run's command, and fg resumes it with the terminal" {
    spawn_on_terminal screen \
        bash -mc 'coordfs run "$0" --size 1 -- sh -c "echo x \$\$ >started
        read -r line </dev/tty; echo got \$line"
        touch suspended; read -r; fg' "$BARRIER_A"
    wait_until test -s started
    send_keys screen '\032'
    wait_until test -e suspended
    wait_until grep -q $'^State:\tT' "/proc/$(get_worker_pid x)/status"
    send_keys screen '\nkeys\n'
    assert_process_succeeds screen
    assert_contains "$output" 'got keys'
}

# The item `bad` makes work log each failure, and appends a line to ./failures.
FAILING_WORKER=(sh -c 'test "$0" = good || { echo >>failures; exit 1; }
    echo "$0 $$" >>started; exec sleep 200' {})

# The restarts take longer than the watchdog's timeout of 2 s.
assert_workers_are_undisturbed() {
    rm -f failures
    wait_until has_min_line_count 5 failures
    assert_output good list_live_workers
    assert_true has_line_count 1 started
}

# spawn_with_full_stderr NAME CMD...
spawn_with_full_stderr() {
    mkfifo log
    spawn "$1" \
        bash -c \
        'exec 2<>log; dd if=/dev/zero of=log bs=4096 oflag=nonblock 2>/dev/null; exec "$@"' \
        bash "${@:2}"
}

@test "run breaks the round while its standard error is a full pipe" {
    spawn_with_full_stderr failing coordfs run "$BARRIER_A" --size 2 -- false
    run -75 timeout 20 coordfs run "$BARRIER_B" --size 2 -- true
    assert_exit_status 1 failing
}

@test "work continues while its standard error is a full pipe" {
    SESSION_TIMEOUT=4s start_mount c
    spawn_with_full_stderr one coordfs work "$JOB_C" --items good,bad -- "${FAILING_WORKER[@]}"
    assert_workers_are_undisturbed
}

@test "work continues after Ctrl-S on its terminal" {
    SESSION_TIMEOUT=4s start_mount c
    spawn_on_terminal screen coordfs work "$JOB_C" --items good -- "${FAILING_WORKER[@]}"
    wait_until output_equals good list_live_workers
    send_keys screen '\023'
    write_lines "$JOB_C/items" good bad
    assert_workers_are_undisturbed
    send_keys screen '\021'
    wait_for_output screen 'item bad: sh exited with status 1'
}
