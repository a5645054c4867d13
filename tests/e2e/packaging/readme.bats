#!/usr/bin/env bats
# The README's commands, verbatim, and the links between the pages.
# shellcheck disable=SC2016

load ../../harness/bats

setup_file() {
    harness_setup "$BATS_FILE_TMPDIR"
}

print_shell_blocks() {
    sed -n '/^```sh$/,/^```$/ { /^```/ !p }' "$REPO_DIR/README.md"
}

has_local_server_stopped() {
    flock -n "$XDG_STATE_HOME/coordfs/server.lock" true
}

# run_readme ROUND: in ./home, where the barrier's round must get that number.
run_readme() {
    # The targets have tests of their own.
    print_shell_blocks | grep -v '^make ' >script
    spawn reader env -C home bash -e -o pipefail "$TEST_DIR/script"
    WAIT_TIMEOUT_S=90 assert_process_succeeds reader
    assert_output 3 grep -cx "$1" reader.out
    assert_output $'rank 0 of 2\nrank 1 of 2' sort <(grep '^rank' reader.out)
    assert_output 'a.log.gz b.log.gz c.log.gz mnt' xargs < <(ls home)
    assert_output '' list_mounts_under "$TEST_DIR"
    wait_until has_local_server_stopped
}

@test "the README's commands do what it says, and again with new data and over a stale mount" {
    mkdir home
    run_readme 1

    write_lines home/a.log 'the next day'
    spawn stale coordfs mount local home/mnt -f
    WAIT_TIMEOUT_S=90 wait_until test -e home/mnt/status
    kill -KILL "$(get_pid stale)"
    wait_for_exit stale
    wait_until assert_errno ENOTCONN ls home/mnt
    run_readme 2
    assert_output 'the next day' zcat home/a.log.gz
}

@test "in the README's barrier, a member that fails makes the others fail" {
    print_shell_blocks | sed -n '/^mkdir mnt/,/done; wait/ p' |
        sed -e '/touch .B.finished/ i [ $me != db2 ]' -e 's/) & done/echo passed) \& done/' >script
    echo 'echo "status $?"; wait; cat $B/status; fusermount3 -u mnt' >>script
    spawn reader bash script
    WAIT_TIMEOUT_S=90 assert_process_succeeds reader
    assert_fails grep -q passed reader.out
    grep -qx 'status 1' reader.out
    assert_contains "$(grep '^reason' reader.out)" db2
    wait_until has_local_server_stopped
}

@test "each make target that the README names exists" {
    local target targets
    mapfile -t targets < <(grep -oP '(^|`|sudo )make \K[a-z-]+' "$REPO_DIR/README.md")
    assert_contains "${targets[*]}" 'demo test'
    make -C "$REPO_DIR" -pq Makefile >rules || true
    for target in "${targets[@]}"; do grep -q "^$target:" rules || fail "no target $target"; done
}

@test "each link in the README and the docs leads to a file, and to a heading if it names one" {
    local page link target links=0
    for page in "$REPO_DIR"/README.md "$REPO_DIR"/docs/*.md; do
        while IFS= read -r link; do
            target=${page%/*}/${link%%#*}
            [[ $link != \#* ]] || target=$page
            [[ -e $target ]] || fail "$page links to $link"
            [[ $link != *#* ]] ||
                sed -En 's/^#+ (.*)/\L\1/p' "$target" | tr -cd 'a-z0-9_ \n-' | tr ' ' - |
                grep -qxF -- "${link#*#}" || fail "$page links to $link"
            links=$((links + 1))
        done < <(grep -oP '\]\(\K(?!https?:)[^)]+' "$page")
    done
    ((links > 20))
}
