#!/usr/bin/env bats
# `coordfs work --once` and `--every`.
# shellcheck disable=SC2016,SC2154

load ../helpers/commands

# Each line of ./list is in ./ran exactly once.
assert_each_ran_once() {
    cmp <(sort list) <(sort ran)
}

@test "a batch runs each item once, and a second start of its run processes only new items" {
    run -0 --separate-stderr coordfs work "$JOB_A" --items a,b,c --once --parallel 1 -- echo {}
    assert_equal "$output" $'a\nb\nc'
    [[ $stderr == 'coordfs: run 1 of job j is done after '*': 3 finished (3 here)' ]]
    run -0 --separate-stderr coordfs work "$JOB_B" --items a,b,c --once --run 1 -- echo {}
    assert_equal "$output" ''
    assert_contains "$stderr" '3 of 3 items were already finished in run 1'
    assert_output d coordfs work "$JOB_B" --items a,d --once --run 1 -- echo {}
    assert_output $'a\nb\nc\nd' cat "$JOB_A/items"
}

@test "an empty list is a batch with nothing to do, and drops no items" {
    coordfs work "$JOB_A" --items-from /dev/null --once -- false
    coordfs work "$JOB_A" --items x --once -- true
    printf '\xef\xbb\xbf\r\n' >blank
    assert_cli_error 0 'the list is empty' coordfs work "$JOB_B" --items-from blank --once \
        --run 2 -- false
    assert_cli_error 0 'the list is empty' coordfs work "$JOB_B" --items-from blank --once -- false
    assert_output x ls "$JOB_A/finished"
    write_lines "$JOB_A/run" next
    assert_cli_error 125 'the list is empty' coordfs work "$JOB_B" --items-from /dev/null -- false
    assert_output x cat "$JOB_A/items"
}

@test "a batch whose items were dropped from the list does not succeed" {
    mkfifo go
    printf '\xef\xbb\xbfa\r\nb\r\nc' >list
    start_instance first "$JOB_A" --items-from list --once --parallel 1 -- \
        sh -c 'test $0 != a || { touch begun; cat go; }' {}
    wait_until test -e begun
    write_lines "$JOB_B/items" c d
    wait_until not test -e "$JOB_A/instances/first/b"
    echo >go
    assert_exit_status 125 first '2 of the items given here may not have run'
}

@test "--parallel bounds the items at a time, and is the CPU count by default" {
    seq 9 >list
    start_instance one "$JOB_A" --items-from list --once --parallel 3 -- "${SLEEPER[@]}"
    wait_until has_line_count 3 started
    spawn two taskset -c "$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)" \
        coordfs work "$JOB_B" --once -- "${SLEEPER[@]}"
    wait_until output_equals 4 get_progress_field "$JOB_A" running
    wait_until has_line_count 4 started
}

@test "a failing item is tried again, then marked and named, and every instance exits 75" {
    local script='echo "$0" >>ran
        case $0 in /bad) exit 9 ;; flaky) test "$(grep -c flaky ran)" = 2 ;; esac'
    start_instance idle "$JOB_B" --once -- sh -c "$script" {}
    touch "$JOB_B/instances/idle/.drain"
    run -75 coordfs work "$JOB_A" --items good,/bad,flaky --once -- sh -c "$script" {}
    assert_contains "$output" 'item /bad failed: sh exited with status 9'
    assert_contains "$output" '2 finished (2 here), 1 failed (/bad)'
    assert_exit_status 75 idle '1 failed (/bad)'
    assert_output '/bad /bad /bad flaky flaky good' xargs < <(sort ran)

    run -75 coordfs work "$JOB_A" --once -- false
    assert_not_contains "$output" 'trying again'
    run -75 coordfs work "$JOB_A" --once --retry-failed --retries 0 -- false
    assert_not_contains "$output" 'trying again'
    assert_output /bad coordfs work "$JOB_A" --once --retry-failed -- echo {}
}

@test "an item is marked only when its whole process group has ended" {
    coordfs work "$JOB_A" --items x --once -- sh -c 'sleep 600 & echo "child $!" >started'
    assert_output '' list_live_workers
}

@test "--run starts or joins a run, and rejects a lower number" {
    print_run_number() { coordfs work "$1" --items x --once --run "$2" -- printenv COORDFS_RUN; }
    assert_output 2027010413 print_run_number "$JOB_A" 2027010413
    assert_output '' print_run_number "$JOB_B" 2027010413
    assert_output 2027010414 print_run_number "$JOB_B" 2027010414
    assert_cli_error 125 'at run 2027010414 already' print_run_number "$JOB_A" 2027010413
}

@test "an interrupted batch exits 128+N, and resumes where it stopped" {
    seq 6 >list
    local stop script='trap "exit 0" TERM
        if [ "$0" -gt 2 ] && [ ! -e released ]; then touch stuck; sleep 600 & wait; fi
        echo "$0" >>ran'
    for stop in TERM:143 INT:130 KILL:137; do
        rm -f stuck
        start_instance one "$JOB_A" --items-from list --once --parallel 1 -- sh -c "$script" {}
        wait_until test -e stuck
        wait_until output_equals 2 get_progress_field "$JOB_B" finished
        send_signal "${stop%:*}" one
        assert_exit_status "${stop#*:}" one
        wait_until output_equals '' ls "$JOB_B/instances"
        assert_output 4 get_progress_field "$JOB_B" pending
    done
    touch released
    run -0 coordfs work "$JOB_B" --items-from list --once -- sh -c "$script" {}
    assert_contains "$output" '2 of 6 items were already finished'
    assert_each_ran_once
}

@test "an instance waits for the others' items, and one that joins late interrupts none" {
    seq 4 >list
    mkfifo go
    local script='echo "$0" >>started; cat >/dev/null <go; echo "$0" >>ran'
    start_instance early "$JOB_A" --items-from list --once --parallel 4 --grace 0 -- \
        sh -c "exec 8<go; $script" {}
    exec 7<>go
    wait_until has_line_count 4 started
    spawn late bash -c 'exec "$@" 7>&-' - coordfs work "$JOB_B" --name late --items-from list \
        --once -- false
    wait_until grep -q '^item .*draining' "$JOB_A/status"
    assert_true is_running late
    exec 7>&-
    assert_process_succeeds early
    assert_process_succeeds late
    assert_each_ran_once
    assert_true has_line_count 4 started
}

@test "ten hosts that start concurrently with one list disturb nothing" {
    seq 200 >list
    local host mounts=(a b)
    for host in {1..10}; do
        spawn "host$host" coordfs work "$TEST_DIR/${mounts[host % 2]}/jobs/j" --items-from list \
            --once --run 1 -- "${RECORDER[@]}"
    done
    for host in {1..10}; do assert_process_succeeds "host$host"; done
    assert_each_ran_once
}

# bats test_tags=large
@test "20,000 items over three mounts each run exactly once" {
    start_mount c
    seq 20000 >list
    local mount
    for mount in a b c; do
        spawn "on-$mount" coordfs work "$TEST_DIR/$mount/jobs/j" --items-from list --once \
            --run 1 -- echo {}
    done
    for mount in a b c; do
        WAIT_TIMEOUT_S=140 assert_process_succeeds "on-$mount"
        test -s "on-$mount.out"
    done
    cat on-?.out >ran
    assert_each_ran_once
}

@test "an instance that is stuck, or never claims, blocks only the item that it runs" {
    seq 60 >list
    start_instance stuck "$JOB_B" --items-from list --once --parallel 1 -- "${SLEEPER[@]}"
    mkdir "$JOB_B/instances/inactive"
    wait_until has_line_count 1 started
    start_instance quick "$JOB_A" --once -- "${RECORDER[@]}"
    wait_until output_equals 59 get_progress_field "$JOB_A" finished
    send_signal TERM stuck
    assert_process_succeeds quick
    assert_each_ran_once
}

@test "slow items after quick ones leave the rest free to move" {
    { seq -f '%gquick' 40 && seq -f '%gslow' 8; } >list
    start_instance one "$JOB_A" --items-from list --once --parallel 3 -- sh -c '
        case $0 in *slow) echo "$0 $$" >>started; exec sleep 600 ;; esac' {}
    wait_until has_line_count 3 started
    start_instance two "$JOB_B" --once -- true
    wait_until output_equals 45 get_progress_field "$JOB_B" finished
    assert_true has_line_count 3 started
}

@test "with instances killed and links cut at random, only items in flight are repeated" {
    local seed=${SEED:-$RANDOM} parallel=2 fault_count=8 fault mount marks
    echo "SEED=$seed"
    RANDOM=$seed
    for mount in c d; do SESSION_TIMEOUT=2s start_proxied_mount "$mount"; done
    mkdir locks
    seq 400 >list
    spawn_batch() {
        spawn "on-$1" coordfs work "$TEST_DIR/$1/jobs/j" --items-from list --once --run 1 \
            --parallel "$parallel" -- sh -c '
            exec 9>"locks/$0"; flock -n 9 || echo "$0" >>overlaps
            echo "started $0" >>log; sleep 0.03; echo "$0" >>ran' {}
    }
    spawn_batch c
    spawn_batch d
    for ((fault = 1; fault <= fault_count; fault++)); do
        wait_until has_min_line_count "$((fault * 40))" ran
        marks=$(find "$JOB_A/finished" -type f -printf 'marked %f\n')
        echo "$marks" >>log
        if ((RANDOM % 2)); then mount=c; else mount=d; fi
        wait_until status_field_equals "$TEST_DIR/$mount" state connected
        if ((RANDOM % 2)); then
            send_signal KILL "on-$mount" || true
            spawn_batch "$mount"
        else
            proxy_control "$mount" cut
            sleep "$((RANDOM % 2500))e-3"
            proxy_control "$mount" pass
        fi
    done
    coordfs work "$JOB_A" --once --run 1 -- \
        sh -c 'exec 9>"locks/$0"; flock -n 9 || echo "$0" >>overlaps; echo "$0" >>ran' {}
    assert_fails test -e overlaps
    cmp <(sort list) <(sort -u ran)
    assert_output '' awk '$1 == "marked" { marked[$2] } $1 == "started" && $2 in marked' log
    (($(wc -l <ran) - 400 <= fault_count * 2 * parallel))
}

@test "a terminal shows the progress of all instances, and a file gets plain lines" {
    seq 5 >list
    run -75 coordfs work "$JOB_A" --items 1 --once --retries 0 -- false
    assert_not_contains "$output" $'\e'
    mkfifo go
    start_instance other "$JOB_B" --items-from list --once --run 1 --parallel 1 -- \
        sh -c 'read -r _ <go'
    spawn_on_terminal screen coordfs work "$JOB_A" --once --parallel 1 -- sh -c 'read -r _ <go'
    exec 7<>go
    wait_for_output screen '0/5 done, 2 running, 1 failed'
    echo >&7
    wait_for_output screen '1/5 done, . running, 1 failed, [0-9.]+/(s|min), [0-9ms]+ left'
    printf '\n\n\n' >&7
    assert_exit_status 75 screen
    assert_contains "$output" $'\r\e[Kcoordfs: run 1 of job j failed'
}

@test "--every starts with the current tick, and numbers runs by their time" {
    local now=$EPOCHSECONDS
    local before=$(((now - now % 86400) * 1000))
    start_instance one "$JOB_A" --items x --every 1d -- printenv COORDFS_RUN
    wait_until test -s one.out
    [[ $(head -n 1 one.out) == "$before" || $(head -n 1 one.out) == $((before + 86400000)) ]]
    send_signal TERM one
    assert_process_succeeds one
}

@test "--every runs an item once a tick, also when clocks differ by a second" {
    local skew mounts=(a b a)
    for skew in -1 0 1; do
        spawn "skew$skew" env "SKEW_SECONDS=$skew" "$HARNESS_BUILD_DIR/tests/e2e/coordfs-skewed" \
            work "$TEST_DIR/${mounts[skew + 1]}/jobs/j" --items a,b,c,d,e,f --every 500ms -- \
            sh -c 'echo "$COORDFS_RUN $COORDFS_ITEM" >>ran'
    done
    has_six_complete_runs() { (($(cut -d ' ' -f 1 ran | sort | uniq -c | grep -c '^ *6 ') >= 6)); }
    wait_until has_six_complete_runs
    assert_output '' uniq -d <(sort ran)
    assert_output '' awk '$1 % 500' ran
    for skew in -1 0 1; do assert_true is_running "skew$skew"; done
}

@test "under --every a slow item catches up once, and delays no other" {
    mkfifo go
    start_instance one "$JOB_A" --items slow,quick --every 200ms --parallel 2 -- sh -c '
        echo "$COORDFS_RUN" >>"$0"; test "$0" = quick || test -e released || cat go' {}
    wait_until has_min_line_count 6 quick
    assert_true has_line_count 1 slow
    local missed
    missed=$(tail -n 1 quick)
    touch released
    echo >go
    wait_until has_min_line_count 3 slow
    (($(sed -n 2p slow) >= missed))
    assert_output '' uniq -d slow
}

@test "under --every a failed item is tried again at the next tick, after an outage too" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    start_instance one "$JOB_C" --items x --every 200ms --retries 0 -- sh -c 'echo >>ran; false'
    wait_until has_min_line_count 2 ran
    proxy_control c cut
    wait_until output_equals '' ls "$JOB_A/instances"
    : >ran
    proxy_control c pass
    wait_until has_min_line_count 2 ran
}

@test "--every uses the ensemble's clock, not the host's" {
    spawn ahead env SKEW_SECONDS=86400 "$HARNESS_BUILD_DIR/tests/e2e/coordfs-skewed" work "$JOB_A" \
        --items x --every 200ms -- printenv COORDFS_RUN
    wait_until has_min_line_count 2 ahead.out
    (($(<"$JOB_B/run") / 1000 <= EPOCHSECONDS))
}

@test "--every reports a run in the future, and continues after a reset" {
    start_instance one "$JOB_A" --items x --every 200ms -- printenv COORDFS_RUN
    local future=$(((EPOCHSECONDS + 86400) * 1000))
    write_lines "$JOB_B/run" "$future"
    wait_until grep -q "run $future already, which is in the future.*reset" one.err
    assert_cli_error 125 'in the future' coordfs work "$JOB_B" --every 200ms -- true
    wait_until grep -qx "$future" one.out
    wait_until write_lines "$JOB_B/run" 'reset 1'
    has_ticked_again() { (($(tail -n 1 one.out) > 1 && $(tail -n 1 one.out) < future)); }
    wait_until has_ticked_again
    assert_output 1 grep -c 'in the future' one.err
}

@test "--every reports why it cannot start a run" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    start_instance one "$JOB_C" --items x --every 200ms -- echo {}
    wait_until test -s one.out
    proxy_control c cut
    wait_until grep -q 'cannot start a run of job j.*ZooKeeper' one.err
    proxy_control c pass
}
