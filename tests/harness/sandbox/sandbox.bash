# Replaces bats.bash in a bats file that runs under enter.sh.

if [[ -z ${SANDBOX-} ]]; then
    echo "This file changes the system; run it in a sandbox with 'make e2e/DIRECTORY/NAME'." >&2
    exit 1
fi
source "${BASH_SOURCE[0]%/*}/../bats.bash"

# shellcheck disable=SC2034
ALICE=1501 BOB=1502 TEAM=1500
if ! getent passwd "$ALICE" >/dev/null; then
    printf '%s:x:%s:%s::/nonexistent:/bin/sh\n' alice "$ALICE" "$ALICE" bob "$BOB" "$BOB" \
        >>/etc/passwd
fi
chmod a+x "$BATS_RUN_TMPDIR"

# run_as UID[:GID] CMD...: runs a program as an ordinary user.
run_as() {
    chmod 1777 "$TEST_DIR/.harness"
    setpriv --reuid "${1%:*}" --regid "${1#*:}" --clear-groups -- "${@:2}"
}

# assert_mount_error TEXT CMD...: CMD exits with status 125. Its only output is one line on standard
# error, which has TEXT and is kept in $TEST_DIR/error.err.
assert_mount_error() {
    local status=0
    "${@:2}" >"$TEST_DIR/error.out" 2>"$TEST_DIR/error.err" || status=$?
    assert_contains "$(<"$TEST_DIR/error.err")" "$1" && assert_equal "$status" 125 &&
        assert_equal "$(wc -l <"$TEST_DIR/error.err") $(wc -c <"$TEST_DIR/error.out")" '1 0'
}

# count_mounts_on DIR: prints how many mounts are stacked on DIR.
count_mounts_on() {
    findmnt --kernel --noheadings --raw --nocanonicalize --mountpoint "$1" | wc -l
}

# start_datagram_listener NAME SOCKET: a mock of syslog or systemd, which writes each datagram as a
# line of $TEST_DIR/NAME.out.
start_datagram_listener() {
    rm -f "$2"
    spawn "$1" /usr/bin/python3 "$HARNESS_DIR/sandbox/listen.py" "$2"
    wait_until test -S "$2"
}

# Stops the mounts, and waits for detached daemons and a local server, which exit after them.
stop_daemons() {
    kill_spawned task
    stop_mounts && wait_until not pgrep -r D,R,S,T '^(coordfs|mount\.)'
}

after_each() {
    stop_daemons
}

# run_unauthenticated_client ROOT: prints each operation under ROOT that succeeds without a
# password.
run_unauthenticated_client() {
    /usr/bin/python3 "$HARNESS_DIR/sandbox/stranger.py" "$@"
}
