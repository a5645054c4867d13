# For tests of barriers and gates. Each test starts with the mounts a and b, one barrier and one
# gate. BARRIER_A and GATE_A are their paths on mount a, and likewise for b and the optional c.
# shellcheck disable=SC2034

source "${BASH_SOURCE[0]%/*}/../../harness/bats.bash"

before_each() {
    start_mounts a b
    BARRIER_A=$TEST_DIR/a/barriers/x GATE_A=$TEST_DIR/a/gates/g
    BARRIER_B=$TEST_DIR/b/barriers/x GATE_B=$TEST_DIR/b/gates/g
    BARRIER_C=$TEST_DIR/c/barriers/x GATE_C=$TEST_DIR/c/gates/g
    mkdir "$BARRIER_A" "$GATE_A"
}

# start_round MEMBER_PATH...: sets the size of $BARRIER_A, joins, and waits until the round runs.
start_round() {
    echo "$#" >"$BARRIER_A/size"
    touch "$@"
    local member
    for member; do cat "${member%/*}/ready" >/dev/null; done
}

# finish_members MEMBER_PATH...
finish_members() {
    local member
    for member; do touch "${member%/*}/finished/${member##*/}"; done
}

# complete_round MEMBER_PATH...: runs a round until it is done. The members do not leave.
complete_round() {
    start_round "$@"
    finish_members "$@"
    local member
    for member; do cat "${member%/*}/done" >/dev/null; done
}

# list_members DIR: prints the members of a barrier or the holds of a gate, sorted, on one line.
list_members() {
    find "$1" -mindepth 1 -maxdepth 1 -printf '%f\n' |
        grep -Evx 'size|expect|ready|done|abort|status|finished' | sort | paste -sd ' '
}

# touch_all DIR: creates a file in DIR for each name on standard input.
touch_all() {
    sed "s|^|$1/|" | /usr/bin/python3 "$HELPERS_DIR/touch_many.py"
}
