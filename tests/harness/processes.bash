# Background processes. Each has a NAME and its own process group, and harness_teardown kills it.

# harness_spawn KIND NAME CMD...: harness_teardown stops each KIND in turn: task, mount, server.
harness_spawn() {
    local kind=$1 name=$2
    shift 2
    set -m
    (
        # bats waits for any process that has its descriptors 3 and 4, and traps every command.
        trap - DEBUG ERR EXIT
        set +m
        if [[ $(type -t "$1") == file ]]; then exec env --default-signal "$@"; else "$@"; fi
    ) </dev/null 3>&- 4>&- &
    set +m
    echo "$!" >"$TEST_DIR/.harness/$name.pid"
    local start_time
    read_start_time "$!"
    echo "$kind $name $! $start_time" >>"$TEST_DIR/.harness/started"
}

# read_start_time PID: sets $start_time from /proc, or to '' if there is no such process.
read_start_time() {
    local line='' fields
    read -r line 2>/dev/null <"/proc/$1/stat" || true
    read -ra fields <<<"${line##*) }"
    start_time=${fields[19]-}
}

# spawn NAME CMD...: runs a program or function, with its output in $TEST_DIR/NAME.{out,err}.
spawn() {
    harness_spawn task "$@" >"$TEST_DIR/$1.out" 2>"$TEST_DIR/$1.err"
}

# get_pid NAME
get_pid() {
    echo "$(<"$TEST_DIR/.harness/$1.pid")"
}

# is_pid_alive PID: false for a zombie.
is_pid_alive() {
    local stat
    read -r stat 2>/dev/null <"/proc/$1/stat" && [[ ${stat##*) } != [ZX]* ]]
}

# is_running NAME
is_running() {
    is_pid_alive "$(<"$TEST_DIR/.harness/$1.pid")" || fail "$1 has exited"
}

# has_exited NAME
has_exited() {
    ! is_pid_alive "$(<"$TEST_DIR/.harness/$1.pid")" || fail "$1 is still running"
}

# is_polling NAME [COUNT]: exactly COUNT of its threads (default 1) are blocked in poll().
is_polling() {
    output_equals "${2:-1}" grep -cE '^do_(sys_)?poll|^poll_schedule' \
        <(grep -h '' "/proc/$(get_pid "$1")"/task/*/wchan)
}

# get_rss_kib NAME
get_rss_kib() {
    awk '$1 == "VmRSS:" { print $2 }' "/proc/$(get_pid "$1")/status"
}

# send_signal SIGNAL NAME: signals the whole process group, as a terminal does.
send_signal() {
    kill -s "$1" -- "-$(<"$TEST_DIR/.harness/$2.pid")"
}

# wait_for_exit NAME: sets $status, $output and $stderr, as bats's `run` does.
# shellcheck disable=SC2034
wait_for_exit() {
    wait_until has_exited "$1" || return
    status=0 output='' stderr=''
    wait "$(<"$TEST_DIR/.harness/$1.pid")" 2>/dev/null || status=$?
    [[ ! -e $TEST_DIR/$1.out ]] || output=$(<"$TEST_DIR/$1.out") stderr=$(<"$TEST_DIR/$1.err")
}

# wait_for_output NAME REGEX: waits until a line of its standard output matches REGEX.
wait_for_output() {
    wait_until grep -Eq "$2" "$TEST_DIR/$1.out"
}

# assert_process_succeeds NAME [OUTPUT]: it exits with status 0, and has printed OUTPUT if given.
assert_process_succeeds() {
    wait_for_exit "$1" || return
    ((status == 0)) || fail "$1 exited with status $status: $stderr" || return
    (($# == 1)) || assert_equal "$output" "$2"
}

# assert_process_errno ERRNO NAME: it fails with the text of ERRNO, and an empty standard output.
assert_process_errno() {
    wait_for_exit "$2" || return
    ((status != 0)) || fail "expected $1, but $2 succeeded: $output" || return
    assert_contains "$stderr" "$(get_error_text "$1")" && assert_equal "$output" ''
}

# assert_exit_status STATUS NAME [TEXT]: it exits with STATUS, and its standard error has TEXT.
assert_exit_status() {
    wait_for_exit "$2"
    ((status == $1)) || fail "$2 exited with status $status, not $1: $stderr"
    assert_contains "$stderr" "${3-}"
}

# spawn_lock_holder NAME FILE [<]: spawns a process that holds an flock on FILE, and waits until it
# has the lock. FILE is opened for writing, or with `<` for reading.
spawn_lock_holder() {
    spawn "$1" bash -c "exec 9${3:->}\"\$0\" && flock 9 && echo locked && exec sleep 600" "$2"
    wait_until test -s "$TEST_DIR/$1.out"
}

# release_lock NAME: kills a process that spawn_lock_holder started.
release_lock() {
    send_signal KILL "$1"
    wait_for_exit "$1" 2>/dev/null
}

# spawn_on_terminal NAME CMD...: spawns CMD on a pseudo-terminal, whose output goes to NAME.out.
# shellcheck disable=SC2016
spawn_on_terminal() {
    mkfifo "$1.keys"
    spawn "$1" env TERM=xterm SHELL=/bin/bash \
        bash -c 'exec script -qefc "exec $1" /dev/null <>"$0"' "$1.keys" "$(printf '%q ' "${@:2}")"
}

# send_keys NAME KEYS: types on that pseudo-terminal. KEYS may have backslash escapes.
send_keys() {
    printf %b "$2" >"$1.keys"
}

# kill_spawned KIND: does not wait, because a process that is blocked in a frozen mount exits only
# after that mount has stopped.
kill_spawned() {
    local kind name pid recorded_time start_time
    while read -r kind name pid recorded_time; do
        read_start_time "$pid"
        # A different start time means that the pid has been reused.
        if [[ $kind == "$1" && ${start_time:-$recorded_time} == "$recorded_time" ]]; then
            disown "$pid" 2>/dev/null || true
            kill -KILL -- "-$pid" 2>/dev/null || true
        fi
    done <"$TEST_DIR/.harness/started"
}
