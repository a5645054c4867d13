# For tests that no descendant of a worker outlives its claim.
# shellcheck disable=SC2034

ESCAPE=$HELPERS_DIR/escape.sh

# wait_for_descendants [INVOCATION_COUNT]: waits until that many invocations of escape.sh have each
# started their five descendants.
wait_for_descendants() {
    wait_until output_equals $((5 * ${1:-1})) grep -c '' started
}

# Prints the lines of ./started whose process is alive.
get_live_descendants() {
    local method pid
    while read -r method pid; do
        if is_pid_alive "$pid"; then echo "$method $pid"; fi
    done <started
}

# escape.sh and ignore_sigterm.sh append to ./overlaps if a previous worker is still alive.
assert_no_overlap() {
    [[ ! -e overlaps ]] || fail "alive when the next worker started: $(xargs <overlaps)"
}

# harness_teardown kills only process groups, which these descendants have left.
kill_live_descendants() {
    [[ ! -e started ]] || get_live_descendants | cut -d ' ' -f 2 | xargs -r kill -KILL || true
}

# get_helper_pids NAME TITLE: prints the children of the spawned process NAME that have TITLE.
get_helper_pids() {
    pgrep -P "$(get_pid "$1")" -x "$2"
}
