# Loading this file gives a bats file one ZooKeeper server, and each test its own $TEST_DIR (its
# working directory), root znode $ZK_ROOT and teardown. A file may define before_each and
# after_each. If it replaces setup_file, that must first call harness_setup "$BATS_FILE_TMPDIR".

source "${BASH_SOURCE[0]%/*}/harness.bash"
bats_require_minimum_version 1.8.0
export LC_ALL=C.UTF-8
# shellcheck disable=SC2034
HELPERS_DIR=$REPO_DIR/tests/e2e/helpers
BATS_TEST_TIMEOUT=${BATS_TEST_TIMEOUT:-150}

setup_file() {
    harness_setup "$BATS_FILE_TMPDIR"
    zk_start 1
}

teardown_file() {
    TEST_DIR=$BATS_FILE_TMPDIR harness_teardown
}

setup() {
    harness_setup "$BATS_TEST_TMPDIR"
    cd "$TEST_DIR" || return
    if declare -F before_each >/dev/null; then before_each; fi
}

teardown() {
    local result=0
    [[ -n ${BATS_TEST_COMPLETED-} ]] || print_diagnostics
    if declare -F after_each >/dev/null; then after_each || result=1; fi
    cd / && harness_teardown && return "$result"
}
