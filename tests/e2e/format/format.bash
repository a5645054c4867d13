# For the tests of the stored formats.
# shellcheck disable=SC2034,SC2154

source "${BASH_SOURCE[0]%/*}/../../harness/bats.bash"
source "${BASH_SOURCE[0]%/*}/../helpers/znodes.bash"

FORMAT_TESTS=$REPO_DIR/tests/e2e/format
RELEASE=$REPO_DIR/build/release-0.1.0/build/coordfs

# load_fixture: creates the tree of format-1.json at $ZK_ROOT.
load_fixture() {
    ZK_ROOT=$ZK_ROOT /usr/bin/python3 "$FORMAT_TESTS/load.py" "$FORMAT_TESTS/format-1.json"
}

# run_tree_command COMMAND ARGUMENT...: see trees.py.
run_tree_command() {
    /usr/bin/python3 "$FORMAT_TESTS/trees.py" "$@"
}

# assert_mount_fails MESSAGE PROGRAM [OPTION...]: it exits 125, and its one line contains MESSAGE.
assert_mount_fails() {
    mkdir -p "$TEST_DIR/rejected"
    run -125 "$2" mount "${SOURCE:-$ZK$ZK_ROOT}" "$TEST_DIR/rejected" "${@:3}"
    assert_contains "$output" "$1"
    assert_equal "${#lines[@]}" 1
}

# spawn_paused_mount NAME PROGRAM [OPTION...]: starts a mount behind the proxy NAME, which holds
# its requests. Its log is NAME.err.
spawn_paused_mount() {
    proxy_start "$1"
    proxy_control "$1" blackhole up
    mkdir "$TEST_DIR/$1"
    spawn "$1" "$2" mount -f "$PROXY$ZK_ROOT" "$TEST_DIR/$1" -o debug,session_timeout=60s "${@:3}"
}

# step_mount_until NAME COMMAND...: lets that mount make at most one round trip at a time, until
# COMMAND succeeds. The requests that it sends next are held until `proxy_control NAME pass`.
step_mount_until() {
    wait_until step_mount_and_check "$@"
    send_signal CONT "$1"
}

step_mount_and_check() {
    send_signal STOP "$1"
    wait_until grep -q '^State:.T' "/proc/$(get_pid "$1")/status"
    if "${@:2}"; then return 0; fi
    proxy_control "$1" pass
    proxy_control "$1" blackhole up
    send_signal CONT "$1"
    return 1
}
