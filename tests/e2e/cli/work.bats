#!/usr/bin/env bats
# `coordfs work` in its default mode, and what all its modes share.
# shellcheck disable=SC2016,SC2154

load ../helpers/commands

@test "a usage error is one line and status 125, and changes nothing" {
    run_work() { coordfs work "$JOB_A" "$@" -- true; }
    assert_cli_error 125 'needs a command after --' coordfs work "$JOB_A" --items a
    assert_cli_error 125 'only once' run_work --items a --items-from /dev/null
    assert_cli_error 125 'exclude each other' run_work --once --every 1s
    assert_cli_error 125 '--run needs --once' run_work --run 2
    assert_cli_error 125 '--retry-failed needs --once' run_work --retry-failed --every 1s
    assert_cli_error 125 '--retries needs --once or --every' run_work --retries 1
    assert_cli_error 125 '--keep-items needs' run_work --keep-items
    assert_cli_error 125 '--parallel needs a whole number' run_work --once --parallel 0
    assert_cli_error 125 '--every must be at least' run_work --every 0
    assert_cli_error 125 '--grace needs a duration' run_work --grace -1
    assert_cli_error 125 'cannot name an instance' run_work --name a/b
    assert_cli_error 125 'names no item' run_work --items ''
    assert_cli_error 125 'cannot read the items from missing' run_work --items-from missing
    assert_cli_error 125 'past the limit of 16 MiB' run_work --items-from /dev/zero
    assert_cli_error 125 'is not a job' coordfs work "$BARRIER_A" -- true
    assert_cli_error 125 'is not a job' coordfs work jobs -- true
    assert_output '' ls "$TEST_DIR/a/jobs"
}

@test "--items and --items-from replace the list, unless it is bad or --keep-items is given" {
    coordfs work "$JOB_A" --items 'a, b,,c' --keep-items --once -- true
    assert_output $'a\nb\nc' cat "$JOB_B/items"
    coordfs work "$JOB_A" --items d --keep-items --once --run next -- true
    assert_output $'a\nb\nc' cat "$JOB_B/items"
    printf '\xef\xbb\xbfx,y\r\n\r\nz' |
        coordfs work "$JOB_A" --items-from - --once --run next -- true
    assert_output $'x,y\nz' cat "$JOB_B/items"
    echo table | iconv -t UTF-16 >wide
    assert_cli_error 125 UTF-16 coordfs work "$JOB_A" --items-from wide --once --run next -- true
    assert_output $'x,y\nz' cat "$JOB_B/items"
    assert_not_contains "$(ls "$JOB_A")" items-
}

@test "a worker gets its item, token, run and checkpoint, and only an exact {} is replaced" {
    local item='../a b/$(x)%表'
    start_instance one "$JOB_A" --items "$item" -- sh -c 'echo 7 >"$COORDFS_CHECKPOINT"
        printf "%s\n" "$@" "$COORDFS_ITEM" "$COORDFS_RUN" "$COORDFS_CHECKPOINT" \
            "$COORDFS_TOKEN" >actual
        exec sleep 600' sh {} x {}
    wait_until has_line_count 7 actual
    local file='%2E.%2Fa b%2F$(x)%25表'
    assert_output "$(printf '%s\n' "$item" x "$item" "$item" 1 "$JOB_A/instances/one/$file")" \
        head -n 6 actual
    assert_equal "$(tail -n 1 actual)" "$(get_status_field "$JOB_A" item | cut -f 3)"
    assert_output 7 cat "$JOB_B/checkpoints/$file"
}

@test "work warns of a job with no items" {
    start_instance one "$JOB_A" -- true
    wait_until grep -q 'has no items so far' one.err
    send_signal TERM one
    assert_process_succeeds one
}

@test "a worker inherits no descriptor but its claim, no signal mask and no raised limit" {
    ulimit -Sn 500
    spawn one bash -c 'exec coordfs work "$0" --name one --items x,y -- "$@" 7</dev/zero' "$JOB_A" \
        "${SLEEPER[@]}"
    wait_until output_equals 'x y' list_live_workers
    local process
    process=/proc/$(get_worker_pid y)
    wait_until output_equals \
        "0 /dev/null 1 $TEST_DIR/one.out 2 $TEST_DIR/one.err 60 $JOB_A/instances/one/y" \
        bash -c 'find "$0/fd" -type l -printf "%f %l\n" | sort -n | xargs' "$process"
    grep -Eq '^SigBlk:\s0+$' "$process/status"
    grep -Eq '^Max open files +500 ' "$process/limits"
}

@test "the name is HOST-PID, and a name in use is waited for" {
    spawn first coordfs work "$JOB_A" --items x -- sleep 600
    has_default_name() { [[ $(ls "$JOB_B/instances") =~ ^a-$(get_pid first)(-[0-9a-f]{8})?$ ]]; }
    wait_until has_default_name

    SESSION_TIMEOUT=2s start_mount c
    start_instance same "$JOB_C" -- sleep 600
    assert_cli_error 125 'the name same is still in use' coordfs work "$JOB_C" --name same -- true
    kill_mount c
    assert_exit_status 125 same 'mount it again'
    spawn again coordfs work "$JOB_B" --name same -- sleep 600
    wait_until grep -q $'^instance same\tactive\tb' "$JOB_A/status"
}

@test "a new instance takes its share, and no other worker is restarted" {
    seq 12 >list
    start_instance one "$JOB_A" --items-from list -- "${SLEEPER[@]}"
    wait_until has_line_count 12 started
    start_instance two "$JOB_B" --items-from list -- "${SLEEPER[@]}"
    wait_until has_line_count 18 started
    start_instance three "$JOB_B" -- "${SLEEPER[@]}"
    wait_until has_line_count 22 started
    cat "$JOB_A/ready" >/dev/null
    assert_output "$(xargs <list)" list_live_workers

    send_signal TERM one
    assert_process_succeeds one ''
    assert_equal "$stderr" ''
    wait_until has_line_count 26 started
    assert_output "$(xargs <list)" list_live_workers
    assert_output $'three\ntwo' ls "$JOB_B/instances"
}

@test "a command is restarted at most once a second, with a backoff while it fails" {
    start_instance good "$JOB_A" --items x -- sh -c 'date +%s%3N >>good'
    start_instance bad "$TEST_DIR/a/jobs/bad" --items x -- false
    wait_until has_min_line_count 3 good
    # Load cannot fail this lower bound unless it delays the first start by a whole second.
    (($(sed -n 3p good) - $(sed -n 1p good) >= 1000))
    wait_until has_min_line_count 3 bad.err
    assert_output '250ms 500ms 1s' \
        xargs < <(sed -n '1,3s/.*item x: false exited with status 1; .* in //p' bad.err)
    assert_equal "$(<good.err)" ''
}

@test "a command's remaining descendants are stopped before it is restarted" {
    start_instance one "$JOB_A" --items x --grace 100ms -- bash -c 'trap "" TERM
        exec 9>>lock; flock -n 9 || echo overlap >>overlaps; sleep 600 & echo >>starts'
    wait_until has_min_line_count 2 starts
    assert_fails test -e overlaps
}

@test "revoke sends SIGTERM to the whole group, and the shard moves only when that has ended" {
    mkfifo go
    start_instance one "$JOB_A" --items x --grace 10m -- sh -c '
        (trap "touch signalled; cat go; echo last >$COORDFS_CHECKPOINT; exit" TERM
        touch ready; sleep 600 & wait) & wait'
    wait_until test -e ready
    start_instance two "$JOB_B" -- sh -c 'cat "$COORDFS_CHECKPOINT" >inherited; exec sleep 600'
    touch "$JOB_B/instances/one/.drain"
    wait_until test -e signalled
    wait_until grep -q $'^item x\tone\t.*draining' "$JOB_A/status"
    assert_fails test -e inherited
    echo >go
    wait_until output_equals last cat inherited
}

@test "SIGKILL follows after --grace" {
    start_instance one "$JOB_A" --items x --grace 200ms -- "$IGNORE_SIGTERM" lock one
    wait_until output_equals one cat lock
    write_lines "$JOB_B/items" ''
    wait_until flock -n lock true
    assert_true is_running one
}

@test "on SIGTERM each shard moves as soon as its own worker has stopped" {
    start_instance one "$JOB_A" --items quick,slow --grace 10m -- sh -c '
        test "$0" = quick || trap "" TERM; echo "$0 $$" >>started; exec sleep 600' {}
    wait_until output_equals 'quick slow' list_live_workers
    send_signal TERM one
    start_instance two "$JOB_B" -- sh -c 'echo "$0" >>taken; exec sleep 600' {}
    wait_until output_equals quick cat taken
    send_signal TERM one
    assert_output slow list_live_workers
    kill -KILL "$(get_worker_pid slow)"
    assert_process_succeeds one
    wait_until output_equals $'quick\nslow' cat taken
}

@test "Ctrl-C stops the workers and exits 0, and a second one ends the grace period" {
    spawn_on_terminal screen coordfs work "$JOB_A" --items x --grace 10m -- \
        "$IGNORE_SIGTERM" lock one
    wait_until output_equals one cat lock
    send_keys screen '\003'
    wait_until grep -q '^instance .*draining' "$JOB_A/status"
    assert_fails flock -n lock true
    send_keys screen '\003'
    assert_process_succeeds screen
    flock -n lock true
    assert_output '' ls "$JOB_A/instances"
}

@test "a command that is missing gives 127, and one that cannot run 126" {
    assert_cli_error 127 'cannot run no-such-command' coordfs work "$JOB_A" --items x,y,z -- \
        no-such-command
    assert_cli_error 126 'cannot run /dev/null' coordfs work "$JOB_A" --once -- /dev/null
    assert_output '' ls "$JOB_A/instances"
    assert_output 3 get_progress_field "$JOB_A" pending
}

@test "a shard that another process has claimed is waited for" {
    start_instance one "$JOB_A" --items x -- \
        sh -c 'test ! -e started || touch again; echo "x $$" >>started; exec sleep 600'
    wait_until output_equals x list_live_workers
    spawn holder flock "$JOB_A/instances/one/x" sleep 600
    wait_for_pending_count a 2
    kill "$(get_worker_pid x)"
    wait_until grep -q 'another process on this host has claimed it' one.err
    assert_fails test -e again
    send_signal KILL holder
    wait_until test -e again
}

@test "work warns if it has too few descriptors for all its shards" {
    spawn one bash -c 'ulimit -n 90; seq 12 | coordfs work "$0" --items-from - -- "$@"' "$JOB_A" \
        "${SLEEPER[@]}"
    wait_until grep -q 'only 10 workers can run' one.err
    wait_until has_line_count 10 started
}

@test "as PID 1 it reaps orphans, and handles SIGTERM" {
    spawn container unshare --user --map-root-user --pid --fork --kill-child --mount-proc \
        coordfs work "$JOB_A" --items x -- sh -c '
        (true & echo $! >orphan); while test -e "/proc/$(cat orphan)"; do sleep 0.01; done
        trap "touch stopped; exit" TERM; ps -o ppid:1= -p $PPID >parent; sleep 600 & wait'
    wait_until output_equals 1 cat parent
    kill -TERM "$(pgrep -P "$(get_pid container)")"
    assert_process_succeeds container
    test -e stopped
    assert_output '' ls "$JOB_A/instances"
}
