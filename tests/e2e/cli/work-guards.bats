#!/usr/bin/env bats
# The cases in which `coordfs work` could lose work silently: an unusable /proc, ignored input,
# remaining descendants, forwarded signals, and items that would become code.
# shellcheck disable=SC2016,SC2154

load ../helpers/commands

NEW_PID_NAMESPACE=(unshare --user --map-current-user --pid --fork --kill-child)
# Holds a lock on ./lock in a descendant of another session, and waits.
LOCK_HOLDER=(sh -c 'setsid flock lock sh -c "touch locked; exec sleep 200" & wait')

@test "descendants are stopped where /proc belongs to an outer PID namespace" {
    # The sibling namespace has processes with the same ids.
    spawn sibling "${NEW_PID_NAMESPACE[@]}" sh -c 'for _ in $(seq 30); do sleep 200 & done; wait'
    spawn one "${NEW_PID_NAMESPACE[@]}" coordfs work "$JOB_A" --name one --items x -- \
        "${LOCK_HOLDER[@]}"
    wait_until test -e locked
    start_instance two "$JOB_B" -- sh -c 'flock -n lock touch taken; exec sleep 200'
    touch "$JOB_B/instances/one/.drain"
    wait_until test -e taken
}

@test "run stops descendants where /proc belongs to an outer PID namespace" {
    timeout 20 "${NEW_PID_NAMESPACE[@]}" bash -c 'coordfs run "$0" --size 1 -- "$@" &
        until [[ -e locked ]]; do sleep 0.02; done
        kill $!; wait; flock -n lock true' "$BARRIER_A" "${LOCK_HOLDER[@]}"
}

@test "run and work refuse to start without /proc" {
    ! ldd "$(command -v coordfs)" | grep -q libasan || skip 'AddressSanitizer needs /proc'
    local without_proc=(unshare --map-root-user --mount
        sh -c 'mount -t tmpfs none /proc && exec "$@"' sh)
    assert_cli_error 125 /proc "${without_proc[@]}" coordfs work "$JOB_A" --items x --once -- true
    assert_cli_error 125 /proc "${without_proc[@]}" coordfs run "$BARRIER_A" --size 1 -- true
    assert_fails test -e "$JOB_A"
    assert_fails test -e "$BARRIER_A"
}

@test "--once without a list option rejects a pipe with data, before anything changes" {
    assert_cli_error 125 '--items-from -' bash -c '{ echo new; touch written; } | {
        until [[ -e written ]]; do sleep 0.02; done; coordfs work "$0" --once -- true; }' "$JOB_A"
    assert_fails test -e "$JOB_A"

    coordfs work "$JOB_A" --items old --once -- true
    assert_cli_error 125 '</dev/null' bash -c \
        '{ sleep 0.1; echo new; } | coordfs work "$0" --once --run next -- touch {}' "$JOB_A"
    assert_output 1 cat "$JOB_A/run"
}

@test "--once without a list option rejects a redirected file, but not the input of a loop" {
    coordfs work "$JOB_A" --items old --once -- true
    write_lines list new newer
    assert_cli_error 125 '--items-from -' coordfs work "$JOB_A" --once --run next -- true <list
    assert_output 1 cat "$JOB_A/run"
    while read -r; do coordfs work "$JOB_A" --once --run next -- true; done <list
    assert_output 3 cat "$JOB_A/run"
}

@test "--run next accepts a pipe that is empty or idle" {
    coordfs work "$JOB_A" --items x --once -- "${RECORDER[@]}"
    true | coordfs work "$JOB_A" --once --run next -- "${RECORDER[@]}"
    mkfifo idle
    coordfs work "$JOB_A" --once --run next -- "${RECORDER[@]}" <>idle
    assert_output 'x x x' xargs <ran
}

@test "a descendant that still has the output open may finish within --grace" {
    run -0 coordfs work "$JOB_A" --items x --once -- bash -c 'echo data > >(sleep 1.5; cat >out)'
    assert_output data cat out
    [[ $output != *stopped* ]]
}

@test "descendants that outlive a successful command are stopped, with a message" {
    run -0 timeout 20 coordfs work "$JOB_A" --items x --once --grace 1500ms -- sh -c 'sleep 200 &'
    assert_contains "$output" 'item x: sh succeeded, but left processes running'
    run -0 timeout 20 coordfs work "$JOB_A" --items y --once --run next --grace 10m -- \
        sh -c 'sleep 200 >/dev/null 2>&1 &'
    assert_contains "$output" 'item y: sh succeeded, but left processes running'
}

@test "a worker that a forwarded signal kills runs again, and its item does not fail" {
    spawn one coordfs work "$JOB_A" --items x --once --retries 0 -- \
        sh -c '[ -e started ] || { touch started; exec sleep 200; }'
    wait_until test -e started
    kill -USR1 "$(get_pid one)"
    assert_process_succeeds one
    assert_output x ls "$JOB_A/finished"
    run -75 coordfs work "$JOB_A" --once --run next --retries 0 -- sh -c 'kill -USR1 $$' </dev/null
}

@test "-I tells the -c of flock from that of its command" {
    echo data >x.log
    coordfs work "$JOB_A" --items x --once -I {} -- flock -w 5 lock wc -c {}.log >out
    assert_output '5 x.log' cat out
    local options
    for options in '' -n '-w 5' -w5 '-nE 3' '--timeout 5' --wait=5 --; do
        # shellcheck disable=SC2086
        assert_cli_error 125 'would become code' \
            coordfs work "$JOB_A" --once -I {} -- flock $options lock -c 'echo {}'
    done
}

@test "-I is rejected with env -S" {
    local options
    for options in -S -iS '-u NAME -S' --split-string --split; do
        # shellcheck disable=SC2086
        assert_cli_error 125 'env -S' \
            coordfs work "$JOB_A" --once -I {} -- env $options 'sh -c' 'echo {}'
    done
    coordfs work "$JOB_A" --items x --once -I {} -- env -uSHELL echo -S {}.log >out
    assert_output '-S x.log' cat out
}
