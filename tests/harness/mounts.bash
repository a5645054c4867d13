# Mounts, and their status files. The mount NAME is at $TEST_DIR/NAME, has the host name NAME, and
# logs to $TEST_DIR/NAME.log. NAME is also its name for the functions of processes.bash.

# Every line of a daemon's log must match this.
EXPECTED_LOG='^coordfs[^ ]*: '

# start_mount NAME [OPTION...]: mounts ${SOURCE:-$ZK$ZK_ROOT}, with ${SESSION_TIMEOUT:-10s}.
start_mount() {
    local name=$1
    mkdir -p "$TEST_DIR/$name"
    harness_spawn mount "$name" "$COORDFS" mount -f "${SOURCE:-$ZK$ZK_ROOT}" "$TEST_DIR/$name" \
        -o "host=$name,session_timeout=${SESSION_TIMEOUT:-10s}" "${@:2}" \
        >>"$TEST_DIR/$name.log" 2>&1
    wait_until is_mounted_or_exited "$name"
    is_running "$name" || fail "$(<"$TEST_DIR/$name.log")"
}

is_mounted_or_exited() {
    [[ -e $TEST_DIR/$1/status ]] || has_exited "$1"
}

# start_mounts NAME...
start_mounts() {
    local name
    for name; do start_mount "$name"; done
}

# start_proxied_mount NAME [OPTION...]: connects through a new proxy, which is also called NAME.
start_proxied_mount() {
    proxy_start "$1"
    SOURCE=$PROXY$ZK_ROOT start_mount "$@"
}

# stop_mount NAME: sends SIGTERM, and asserts that the daemon exits with status 0.
stop_mount() {
    local status output stderr
    # After SIGTERM, SIGCONT could cancel the stop that LeakSanitizer waits for at exit.
    send_signal CONT "$1" 2>/dev/null || true
    send_signal TERM "$1" 2>/dev/null || true
    wait_for_exit "$1" || { kill_mount "$1" && return 1; }
    rm "$TEST_DIR/.harness/$1.pid"
    ((status == 0)) ||
        fail "the mount $1 exited with status $status: $(tail -n 40 "$TEST_DIR/$1.log")"
}

# kill_mount NAME: simulates a host's crash. The session remains until it expires.
# shellcheck disable=SC2034
kill_mount() {
    local status output stderr
    send_signal KILL "$1" 2>/dev/null || true
    wait_for_exit "$1" 2>/dev/null
    rm "$TEST_DIR/.harness/$1.pid"
    fusermount3 -quz "$TEST_DIR/$1" || true
}

# list_mounts_under DIR: prints the FUSE mount points below DIR, escaped as in /proc/self/mounts.
list_mounts_under() {
    awk -v dir="$1/" '$3 ~ /^fuse/ && index($2, dir) == 1 { print $2 }' /proc/self/mounts
}

# Stops every mount, and checks its exit status and its log.
stop_mounts() {
    local result=0 name path names
    mapfile -t names < <(awk '$1 == "mount" && !seen[$2]++ { print $2 }' \
        "$TEST_DIR/.harness/started")
    for name in "${names[@]}"; do
        [[ ! -e $TEST_DIR/.harness/$name.pid ]] || stop_mount "$name" || result=1
        if grep -Ev "$EXPECTED_LOG" "$TEST_DIR/$name.log" >&2; then
            fail "the mount $name printed the unexpected lines above" || result=1
        fi
    done
    # Mounts that a test or an example created without start_mount.
    while IFS= read -r path; do
        fusermount3 -quz "$(printf %b "$path")" || true
    done < <(list_mounts_under "$TEST_DIR")
    return "$result"
}

# get_status_field DIR KEY: prints the value of each KEY line in DIR/status.
get_status_field() {
    sed -n "s/^$2 //p" "$1/status"
}

# get_progress_field JOB_DIR KEY: prints the value of KEY in JOB_DIR/.progress.
get_progress_field() {
    sed -n "s/^$2 //p" "$1/.progress"
}

# status_field_equals DIR KEY EXPECTED
status_field_equals() {
    output_equals "$3" get_status_field "$1" "$2"
}

# assert_status_field DIR KEY EXPECTED
assert_status_field() {
    status_field_equals "$@"
}

# get_last_error NAME: prints the last line of the mount's `errors` file.
get_last_error() {
    tail -n 1 "$TEST_DIR/$1/errors"
}

# assert_logged_error NAME ERRNO TEXT CMD...: CMD fails with ERRNO, and the last line of the mount's
# `errors` file has TEXT.
assert_logged_error() {
    assert_errno "$2" "${@:4}"
    assert_contains "$(get_last_error "$1")" "$3"
}

# wait_for_pending_count NAME COUNT: waits until exactly COUNT calls are blocked in the mount.
wait_for_pending_count() {
    wait_until status_field_equals "$TEST_DIR/$1" waiting "$2"
}

# assert_blocked NAME PROCESS...: these processes, and no others, are blocked in the mount.
assert_blocked() {
    local mount=$1 name
    shift
    wait_for_pending_count "$mount" "$#"
    # A listing makes a round trip, so a call that only awaited a ZooKeeper reply completes first.
    find "$TEST_DIR/$mount"/{barriers,gates} -maxdepth 2 >/dev/null
    wait_for_pending_count "$mount" "$#"
    for name; do
        assert_true is_running "$name"
        assert_equal "$(<"$TEST_DIR/$name.out")" ''
    done
}

# count_requests NAME...: prints how many requests these mounts have sent, excluding heartbeats.
count_requests() {
    local mount sum=0
    for mount; do sum=$((sum + $(get_status_field "$TEST_DIR/$mount" requests))); done
    echo "$sum"
}

# wait_for_heartbeats NAME COUNT: a delay that is measured in heartbeats of the mount.
wait_for_heartbeats() {
    local target_count=$(($(get_status_field "$TEST_DIR/$1" heartbeats) + $2))
    wait_until has_min_heartbeat_count "$1" "$target_count"
}

has_min_heartbeat_count() {
    (($(get_status_field "$TEST_DIR/$1" heartbeats) >= $2))
}

# is_connected NAME
is_connected() {
    status_field_equals "$TEST_DIR/$1" state connected
}

# expire_session NAME: cuts a proxied mount's link, and waits until the server has expired its
# session. The link stays cut.
expire_session() {
    local session
    session=$(get_status_field "$TEST_DIR/$1" session)
    proxy_control "$1" cut
    wait_until is_session_expired "$session"
}

is_session_expired() {
    local sessions
    sessions=$(zk_query dump)
    text_contains "$sessions" 'Session Sets' &&
        not text_contains "$sessions" "0x$(printf %x "0x${1#0x}")"
}
