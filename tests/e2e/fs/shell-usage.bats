#!/usr/bin/env bats
# What shells do to files: redirections that stay open, partial lines, and suspended waits.
# shellcheck disable=SC2016,SC2154

load ../helpers/barriers

@test "a redirection joins under a name that starts like a setting, unless it names a copy" {
    echo 100 >"$BARRIER_A/size"
    local name
    for name in size.{tmp,bak,save.1,~1~,Xk3f9Q} expect.{orig,new}; do
        assert_errno EPERM bash -c ': >"$0"' "$BARRIER_A/$name"
    done
    : >"$BARRIER_A/size.1"
    : >"$BARRIER_A/abort.example.com"
    assert_output 'abort.example.com size.1' list_members "$BARRIER_B"
}

@test "an unrelated process's wait does not commit a finish that is still open" {
    start_round "$BARRIER_A/one"
    spawn writer bash -c '{ touch opened; until [[ -e resume ]]; do sleep 0.05; done
echo text; } >"$0"' "$BARRIER_A/finished/one"
    wait_until test -e opened
    run -124 timeout 1.5 cat "$BARRIER_A/done"
    touch resume
    assert_process_errno EPERM writer
    assert_output '' ls "$BARRIER_B/finished"
}

@test "a wait by a descendant of the opener commits a finish that is still open" {
    start_round "$BARRIER_A/one"
    assert_output 1 bash -c 'exec 9>"$0/finished/one"; timeout 5 cat "$0/done"; exit' "$BARRIER_A"
}

@test "padding in a last item without a newline fails the write, or else the close" {
    local job=$TEST_DIR/a/jobs/j
    mkdir "$job"
    echo a >"$job/items"
    assert_errno EINVAL bash -c 'printf "b\nurgent " >>"$0"' "$job/items"
    assert_errno EINVAL bash -c 'printf "urgent " >"$0"' "$job/items"
    assert_errno EINVAL bash -c '{ echo b; printf " urgent"; } >"$0"' "$job/items"
    { seq 1000 && printf 'urgent '; } >padded
    assert_errno EINVAL cp padded "$job/items"
    assert_output a cat "$job/items"
    printf 'b\ntwo words\r' | dd bs=1 status=none >>"$job/items"
    assert_output "$(print_lines a b 'two words')" cat "$job/items"
}

is_stopped_or_dead() {
    [[ $(ps -o state= -p "$(get_pid "$1")") != [RSD] ]]
}

@test "bash's \$(<file) does not pass an aborted round after it was suspended" {
    echo 2 >"$BARRIER_A/size"
    touch "$BARRIER_A/one"
    spawn shell bash -c 'set -e; text=$(<"$0"); echo passed' "$BARRIER_A/ready"
    assert_blocked a shell
    send_signal STOP shell
    wait_until is_stopped_or_dead shell
    send_signal CONT shell
    echo stop >"$BARRIER_B/abort"
    wait_for_exit shell
    assert_equal "$status:$output" 1:
}
