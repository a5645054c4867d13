#!/usr/bin/env bats
# How `coordfs work` starts: which run it joins, what becomes of its list, and what it refuses.
# shellcheck disable=SC2016,SC2154

load ../helpers/commands

# Appends the item to ./started, blocks while ./hold-ITEM exists, and appends the item to ./ran.
HOLDER=(sh -c 'echo "$0" >>started
    while [ -e "hold-$0" ]; do sleep 0.02; done; echo "$0" >>ran' {})

get_job_state() {
    cat "$JOB_A/run" "$JOB_A/items"
    ls "$JOB_A"/{finished,failed,instances}
}

# assert_refused STATUS TEXT ARGUMENT...: `work` on $JOB_B refuses, and leaves the job unchanged.
assert_refused() {
    local expected
    expected=$(get_job_state)
    assert_cli_error "$1" "$2" timeout 20 coordfs work "$JOB_B" "${@:3}"
    assert_output "$expected" get_job_state
}

# Leaves run 1 with item a finished, item b pending and no instance.
interrupt_batch() {
    touch hold-b
    start_instance first "$JOB_A" --items a,b --once --parallel 1 -- "${HOLDER[@]}"
    wait_until test -e "$JOB_A/finished/a"
    send_signal TERM first
    wait_for_exit first
    wait_until output_equals '' ls "$JOB_B/instances"
    rm hold-b
}

@test "a complete batch is refused, with new data, a new command or an ignored pipe" {
    coordfs work "$JOB_A" --items a,b --once -- true
    assert_refused 125 '--run next' --items a,b --once -- true
    assert_contains "$stderr" '--run 1'
    assert_refused 125 'is complete' --items a,c --once -- touch {}
    assert_refused 125 '--items-from -' --once -- touch {} <<<c
    assert_output $'2 a\n2 c' coordfs work "$JOB_B" --items a,c --once --run next --parallel 1 -- \
        sh -c 'echo "$COORDFS_RUN $0"' {}
    assert_output $'a\nc' cat "$JOB_A/items"
}

@test "a complete batch with failed items exits 75, and takes --retry-failed or --run next" {
    run -75 coordfs work "$JOB_A" --items true,false --once --retries 0 -- {}
    assert_refused 75 '1 failed (false)' --items new --once -- echo {}
    run -75 coordfs work "$JOB_B" --once --run next --retries 0 -- {}
    assert_output 2 cat "$JOB_A/run"
    assert_output $'false\nnew' \
        sort <(coordfs work "$JOB_B" --items new --once --retry-failed -- echo {})
    assert_output '' coordfs work "$JOB_B" --once --retry-failed -- echo {}
}

@test "a run without marks or instances gets the new list, also under --run next" {
    mkdir "$JOB_A"
    write_lines "$JOB_A/items" old
    assert_output '1 new' coordfs work "$JOB_B" --items new --once --run next -- \
        sh -c 'echo "$COORDFS_RUN $0"' {}
    write_lines "$JOB_A/run" next
    assert_output newer coordfs work "$JOB_B" --items newer --once -- echo {}
}

@test "an interrupted batch is resumed only by a command that made its marks, and drops no item" {
    interrupt_batch
    assert_refused 125 'a different command' --items a,b,c --once -- echo {}
    run -127 coordfs work "$JOB_B" --once --run 1 -- ./missing
    wait_until output_equals '' ls "$JOB_A/instances"
    assert_refused 125 'a different command' --once -- ./missing
    coordfs work "$JOB_B" --items c --once -- "${HOLDER[@]}"
    assert_output 'a b c' xargs < <(sort ran)
}

@test "--run next abandons an interrupted batch" {
    interrupt_batch
    assert_output a coordfs work "$JOB_B" --items a --once --run next -- echo {}
    assert_output 2 cat "$JOB_A/run"
}

@test "a host that joins a batch adds its items and drops none" {
    touch hold-a
    start_instance first "$JOB_A" --items a,b,c --once --run 1 --parallel 1 -- "${HOLDER[@]}"
    wait_until test -s started
    touch "$JOB_A/instances/first/.drain"
    echo urgent >>"$JOB_A/items"
    assert_refused 125 'has instances' --items z --once --run next -- true
    start_instance second "$JOB_B" --items c,d --once --run 1 -- "${HOLDER[@]}"
    start_instance third "$JOB_B" --items a,b,c --once -- "${HOLDER[@]}"
    assert_output 'a b c urgent d' xargs <"$JOB_A/items"
    rm hold-a
    assert_process_succeeds first
    assert_process_succeeds second
    assert_process_succeeds third
    assert_output 'a b c d urgent' xargs < <(sort ran)
}

@test "hosts that start one run concurrently keep each other's items, and replace the last run's" {
    coordfs work "$JOB_A" --items old --once -- true
    local run host mounts=(a b)
    for run in 2 3 4; do
        : >ran
        for host in {1..6}; do
            spawn "host$host" coordfs work "$TEST_DIR/${mounts[host % 2]}/jobs/j" \
                --items "$run.$host" --once --run "$run" -- "${RECORDER[@]}"
        done
        for host in {1..6}; do assert_process_succeeds "host$host"; done
        assert_output "$(printf '%s\n' "$run."{1..6})" sort ran
    done
}

# assert_one_winner: host1 to host4 each list the item of their number. One runs it, and three exit
# with status 125.
assert_one_winner() {
    count_exited() { for host in {1..4}; do has_exited "host$host" && echo; done | wc -l; }
    wait_until output_equals 3 count_exited
    wait_until test -s started
    local host winner
    winner=$(<started)
    assert_output "$winner" cat "$JOB_A/items"
    for host in {1..4}; do [[ $host == "$winner" ]] || assert_exit_status 125 "host$host"; done
    send_signal TERM "host$winner"
    wait_for_exit "host$winner"
    wait_until output_equals '' ls "$JOB_A/instances"
    rm started
}

@test "of concurrent starts with --run next, one starts a run and the others change nothing" {
    touch hold-{1..4}
    local run host mounts=(a b)
    for run in 2 4 6; do
        coordfs work "$JOB_A" --items old --once --run "$((run - 1))" -- true
        for host in {1..4}; do
            spawn "host$host" coordfs work "$TEST_DIR/${mounts[host % 2]}/jobs/j" --items "$host" \
                --once --run next -- "${HOLDER[@]}"
        done
        assert_one_winner
        assert_output "$run" cat "$JOB_A/run"
    done
}

@test "a job's instances have one mode, and a service refuses a job with marks" {
    start_instance service "$JOB_A" --items a,b -- "${SLEEPER[@]}"
    assert_refused 125 'running as a service' --items c --once --run 7 -- true
    assert_refused 125 'running as a service' --every 1s -- true
    send_signal TERM service
    assert_process_succeeds service
    start_instance batch "$JOB_A" --once -- "${SLEEPER[@]}"
    assert_refused 125 'running as a batch' --items c -- true
    send_signal TERM batch
    wait_for_exit batch
    coordfs work "$JOB_A" --once -- true
    assert_refused 125 'a batch has marked 2' --items c -- true
}

@test "of a service and a batch that start concurrently, one joins" {
    touch hold-{1..4}
    local attempt
    for attempt in 1 2 3; do
        spawn host1 coordfs work "$JOB_A$attempt" --items 1 -- "${HOLDER[@]}"
        spawn host2 coordfs work "$JOB_B$attempt" --items 2 --once --run 5 -- "${HOLDER[@]}"
        wait_until test -s started
        local winner=$(($(<started))) loser=$((3 - $(<started)))
        assert_exit_status 125 "host$loser" 'is running as a'
        assert_output "$winner $((winner == 1 ? 1 : 5))" xargs < <(cat "$JOB_A$attempt"/{items,run})
        send_signal TERM "host$winner"
        wait_for_exit "host$winner"
        rm started
    done
}

@test "a service whose session has expired does not rejoin a job that a batch has used" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    start_instance service "$JOB_C" --items a -- "${SLEEPER[@]}"
    proxy_control c cut
    wait_until output_equals '' ls "$JOB_A/instances"
    coordfs work "$JOB_A" --once -- true
    proxy_control c pass
    assert_exit_status 125 service 'has left job j'
}

@test "a line with padding is refused with its number, and no other file is touched" {
    touch p 'p '
    printf 'p \n' >list
    assert_cli_error 125 'line 1: a line cannot start or end with a space or tab' \
        coordfs work "$JOB_A" --items-from list --once -- rm {}
    printf 'b\r\n\n\tp' >list
    assert_cli_error 125 'line 3: a line cannot' \
        coordfs work "$JOB_A" --items-from list --once -- rm {}
    printf 'p\rq\n' >list
    assert_cli_error 125 'line 1: ' coordfs work "$JOB_A" --items-from list --once -- rm {}
    test -e p
    assert_fails test -e "$JOB_A"
    assert_output $'a\nb c' coordfs work "$JOB_A" --items ' a, b c ' --once --parallel 1 -- echo {}
    assert_errno EINVAL write_lines "$JOB_A/items" 'a '
    assert_output $'a\nb c' cat "$JOB_B/items"
}

@test "{} inside an argument needs -I, which is refused in a shell's script" {
    touch p q
    assert_cli_error 125 '-I' coordfs work "$JOB_A" --items p,q --once -- mv {} {}.bak
    local shell
    for shell in 'sh -c' '/bin/bash -ec' 'timeout 9 env bash -o pipefail -c' 'dash -c -e --' \
        'flock p -c'; do
        # shellcheck disable=SC2086
        assert_cli_error 125 'would become code' coordfs work "$JOB_A" --items p,q --once -I % -- \
            $shell 'rm %'
    done
    assert_cli_error 125 '-I needs a string' coordfs work "$JOB_A" --items p,q --once -I '' -- true
    assert_fails test -e "$JOB_A"
    coordfs work "$JOB_A" --items p,q --once -I {} -- mv {} {}.bak
    assert_output 'p.bak q.bak' xargs < <(ls -- *.bak)
    assert_output '{} x%-x% {}' coordfs work "$JOB_A" --items x% --once --run next -I % -- \
        sh -c 'echo {} "$@"' sh %-% {}
}

@test "a start whose request or reply is lost begins one run" {
    start_proxied_mount c
    coordfs work "$JOB_C" --items x --once -- true
    local fault run=1
    for fault in drop-{reply,request}' '{0,1,2}; do
        wait_until output_equals '' ls "$JOB_A/instances"
        proxy_control c "$fault"
        run=$((run + 1))
        assert_output "$run $fault" coordfs work "$JOB_C" --items "$fault" --once --run next -- \
            sh -c 'echo "$COORDFS_RUN $0"' {}
    done
    assert_output 6 proxy_control c drops
}

@test "a start that ends before it has locked its instance leaves nothing behind" {
    mkdir "$JOB_A"
    exec 7<>"$JOB_A/.start"
    printf 'name x\nmode service\nitems\na\n' >&7
    assert_contains "$(cat <&7)" 'outcome joined'
    assert_output x ls "$JOB_B/instances"
    exec 7>&-
    wait_until output_equals '' ls "$JOB_B/instances"
}

@test "SIGTERM during the upload of a list leaves no scratch file and no instance" {
    start_proxied_mount c
    mkdir "$JOB_C"
    seq -f '%0200.0f' 10000 >list
    local expected
    expected=$(ls "$JOB_C")
    proxy_control c delay 200
    spawn uploader coordfs work "$JOB_C" --items-from list -- true
    has_written_list() { (($(sed -n 's/^wchar: //p' "/proc/$(get_pid uploader)/io") > 2000000)); }
    wait_until has_written_list
    send_signal TERM uploader
    wait_for_exit uploader
    proxy_control c delay 0
    assert_output "$expected" ls "$JOB_C"
    wait_until output_equals '' ls "$JOB_A/instances"
}

@test "a service that starts during an outage waits for its end, and a batch does not" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    mkdir "$JOB_C"
    proxy_control c cut
    spawn known coordfs work "$JOB_C" --items a -- "${SLEEPER[@]}"
    spawn new coordfs work "$JOB_C-new" --items b -- "${SLEEPER[@]}"
    run -125 coordfs work "$JOB_C-batch" --items c --once -- true
    wait_until grep -q 'waiting to join' known.err
    wait_until grep -q 'waiting to join' new.err
    proxy_control c pass
    wait_until output_equals 'a b' list_live_workers
}

@test "two containers with one host name and pid 1 get different default names" {
    local name
    for name in first second; do
        spawn "$name" unshare --user --map-current-user --pid --fork --kill-child coordfs work \
            "$JOB_A" --items a,b -- sleep 600
    done
    wait_until output_equals 2 get_progress_field "$JOB_B" instances
    assert_output 2 grep -c '^a-1-' <(ls "$JOB_B/instances")
}

@test "an interrupted --run next names the run that resumes it" {
    coordfs work "$JOB_A" --items a --once -- true
    spawn batch coordfs work "$JOB_A" --items a,b --once --run next --parallel 1 -- \
        sh -c 'test "$0" = a || { touch started && exec sleep 600; }' {}
    wait_until test -e started -a -e "$JOB_A/finished/a"
    send_signal TERM batch
    assert_exit_status 143 batch '--run 2, in place of --run next'
    assert_output b coordfs work "$JOB_A" --items a,b --once --run 2 -- echo {}
}

@test "--retry-failed on a job without items fails at once" {
    assert_cli_error 125 'no items to retry' coordfs work "$JOB_A" --once --retry-failed -- true
}
