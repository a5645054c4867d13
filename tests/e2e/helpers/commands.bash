# For tests of `coordfs run`, `work` and `status`. Each test starts with the mounts a and b. JOB_A
# and BARRIER_A are paths on mount a that do not exist yet, and likewise for b and the optional c.
# shellcheck disable=SC2016,SC2034,SC2154

source "${BASH_SOURCE[0]%/*}/../../harness/bats.bash"

IGNORE_SIGTERM=$HELPERS_DIR/ignore_sigterm.sh
# A worker that appends "ITEM PID" to ./started, and sleeps.
SLEEPER=(sh -c 'echo "$COORDFS_ITEM $$" >>started; exec sleep 600')
# A worker that appends its item to ./ran.
RECORDER=(sh -c 'echo "$COORDFS_ITEM" >>ran')

before_each() {
    start_mounts a b
    BARRIER_A=$TEST_DIR/a/barriers/x BARRIER_B=$TEST_DIR/b/barriers/x
    JOB_A=$TEST_DIR/a/jobs/j JOB_B=$TEST_DIR/b/jobs/j JOB_C=$TEST_DIR/c/jobs/j
}

# start_instance NAME JOB_DIR ARGUMENT...: spawns `coordfs work`, and waits until it has joined.
start_instance() {
    spawn "$1" coordfs work "$2" --name "$1" "${@:3}"
    wait_until has_joined_or_exited "$1" "$2"
}

has_joined_or_exited() {
    [[ -d $2/instances/$1 ]] || has_exited "$1"
}

# get_worker_pid ITEM: prints the pid of the item's latest SLEEPER.
get_worker_pid() {
    awk -v item="$1" '$1 == item { pid = $2 } END { print pid }' started
}

# Prints the items whose SLEEPER is alive, sorted, on one line.
list_live_workers() {
    local item pid
    while read -r item pid; do
        if is_pid_alive "$pid"; then echo "$item"; fi
    done <started | sort -V | xargs
}

# assert_cli_error STATUS TEXT CMD...: CMD exits with STATUS. Its only output is one line on
# standard error, which has TEXT.
assert_cli_error() {
    run "-$1" --separate-stderr "${@:3}"
    assert_equal "$output" ''
    assert_contains "$stderr" "$2"
    [[ $stderr == 'coordfs: '* && $stderr != *$'\n'* ]] || fail "expected one line, got: $stderr"
}

# eval_json EXPRESSION: prints a Python expression of `it`, the JSON value on standard input.
eval_json() {
    /usr/bin/python3 -c 'import json, sys; it = json.load(sys.stdin); print(eval(sys.argv[1]))' "$1"
}
