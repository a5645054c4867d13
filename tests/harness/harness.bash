# The test harness: real ZooKeeper servers, fault proxies and mounts, for tests and benchmarks.
# A bats file loads bats.bash. Any other script sources this file, calls `harness_setup DIR`, and
# sets `trap harness_teardown EXIT`.
#
#   COORDFS            the binary under test (default build/coordfs)
#   HARNESS_BUILD_DIR  the build directory that has the test programs (default build)
#   TEST_DIR           the DIR of the latest harness_setup, for temporary files
#
# A helper's name says what it does. assert_* fails the test, and wait_* does so after a timeout.
# get_*, list_* and count_* print a value. is_*, has_* and *_equals are predicates, for wait_until
# and assert_true.

HARNESS_DIR=$(realpath "${BASH_SOURCE[0]%/*}")
REPO_DIR=${HARNESS_DIR%/tests/harness}
COORDFS=$(realpath -m "${COORDFS:-$REPO_DIR/build/coordfs}")
HARNESS_BUILD_DIR=$(realpath -m "${HARNESS_BUILD_DIR:-$REPO_DIR/build}")
PATH=${COORDFS%/*}:$PATH
export REPO_DIR COORDFS HARNESS_BUILD_DIR

source "$HARNESS_DIR/assertions.bash"
source "$HARNESS_DIR/files.bash"
source "$HARNESS_DIR/processes.bash"
source "$HARNESS_DIR/servers.bash"
source "$HARNESS_DIR/mounts.bash"

# harness_setup DIR: processes that are started from now on keep their files in DIR, and are
# stopped by harness_teardown.
harness_setup() {
    export TEST_DIR=$1
    mkdir -p "$TEST_DIR/.harness"
    : >"$TEST_DIR/.harness/started"
    # A detached process has no standard error, so the sanitizers write their reports to files.
    export ASAN_OPTIONS=log_path=$TEST_DIR/.harness/sanitizer
    export UBSAN_OPTIONS=log_path=$TEST_DIR/.harness/sanitizer:print_stacktrace=1
    export XDG_STATE_HOME=$TEST_DIR/state
    ZK_ROOT=/test-$$
    harness_next_port=21800
}

# Stops every process. Fails if a daemon crashed or printed an unexpected line, or if a sanitizer
# wrote a report.
harness_teardown() {
    local result=0 report
    kill_spawned task
    stop_mounts || result=1
    kill_spawned server
    for report in "$TEST_DIR"/.harness/sanitizer.*; do
        [[ ! -e $report ]] || fail "$(<"$report")" || result=1
    done
    return "$result"
}

# Prints the last lines of each process's output and of each mount's `errors` file.
print_diagnostics() {
    local file
    for file in "$TEST_DIR"/*.log "$TEST_DIR"/*.out "$TEST_DIR"/*.err; do
        [[ ! -s $file ]] || printf -- '--- %s\n%s\n' "${file##*/}" "$(tail -n 8 "$file")"
    done | head -n 200
    for file in $(list_mounts_under "$TEST_DIR"); do
        printf -- '--- %s\n' "${file##*/}/errors"
        timeout -s KILL 2 tail -n 5 "$file/errors" 2>&1 || true
    done | head -n 60
}
