#!/usr/bin/env bats
# What the kernel caches or does by itself, and ordinary tools that depend on it.
# shellcheck disable=SC2016,SC2154

load ../helpers/barriers

run_python() {
    /usr/bin/python3 -Sc "import errno, fcntl, os, pathlib, sys
$1" "${@:2}"
}

# Makes mount a evict its idle nodes, by looking up more names than it has cached.
force_node_eviction() {
    # Only a node that has been idle for some time is evicted.
    sleep 1.1
    mkdir "$TEST_DIR/a/gates/many"
    run_python 'for number in range(3000):
    os.mknod(f"{sys.argv[1]}/{number}")' "$TEST_DIR/a/gates/many"
    assert_output '' list_members "$TEST_DIR/a/gates/many"
}

@test "stat on a member's own mount is never stale, although the kernel caches its entry" {
    echo 1 >"$BARRIER_A/size"
    run_python '
member, mark = sys.argv[1] + "/one", sys.argv[1] + "/finished/one"
for _ in range(20):
    os.close(os.open(member, os.O_WRONLY | os.O_CREAT))
    assert not os.path.exists(mark) and not os.access(mark, os.F_OK)
    open(sys.argv[1] + "/ready").read()
    os.close(os.open(mark, os.O_WRONLY | os.O_CREAT))
    open(sys.argv[1] + "/done").read()
    assert os.path.exists(mark)
with open(member) as file:
    fcntl.flock(file, fcntl.LOCK_EX)
assert not os.path.exists(member)
' "$BARRIER_A"
    assert_status_field "$BARRIER_B" round 20
}

@test "Python's Path.touch starts a member again while that process holds it open and locked" {
    echo 1 >"$BARRIER_A/size"
    assert_output 3 run_python '
barrier = pathlib.Path(sys.argv[1])
file = open(barrier / "one", "w")
fcntl.flock(file, fcntl.LOCK_EX)
for number in range(3):
    if number:
        (barrier / "one").touch()
    (barrier / "ready").read_text()
    (barrier / "finished/one").touch()
    outcome = (barrier / "done").read_text()
print(outcome, end="")
' "$BARRIER_A"
}

@test "flock(1) creates the hold that it locks" {
    assert_output hold flock "$GATE_A/hold" ls "$GATE_B" -I ready -I status
    wait_until status_field_equals "$GATE_B" state abandoned
}

@test "locking one handle twice does not wait for itself" {
    echo 2 >"$BARRIER_A/size"
    exec 8>"$BARRIER_A/one" 9>"$GATE_A/hold"
    flock 8 && flock 8
    flock 9 && flock 9
    assert_fails flock -n "$BARRIER_A/one" true
    exec 8>&- 9>&-
    assert_output '' list_members "$BARRIER_A"
}

@test "O_DSYNC locks a member or a hold as it creates it" {
    echo 1 >"$BARRIER_A/size"
    run_python '
for path in sys.argv[1:]:
    os.open(path, os.O_WRONLY | os.O_CREAT | os.O_DSYNC)
open(os.path.dirname(sys.argv[1]) + "/ready").read()
' "$BARRIER_A/one" "$GATE_A/hold"
    assert_errno EOWNERDEAD cat "$BARRIER_B/done"
    assert_errno EOWNERDEAD cat "$GATE_B/ready"
}

@test "a lock on a setting, and a POSIX lock, give ENOLCK" {
    assert_logged_error a ENOLCK 'lock a member' flock "$BARRIER_A/size" true
    touch "$GATE_A/hold"
    assert_logged_error a ENOLCK 'use flock' \
        run_python 'fcntl.lockf(open(sys.argv[1], "w"), fcntl.LOCK_EX)' "$GATE_A/hold"
}

@test "tail and wc are right on files that are longer than 4 KiB" {
    seq 2000 >"$BARRIER_A/expect"
    assert_output 2000 tail -n 1 "$BARRIER_A/expect"
    assert_output "$(seq 2000 | wc -c)" wc -c <"$BARRIER_A/expect"
    assert_output 'missing 2000' tail -n 1 "$BARRIER_A/status"
}

@test "a waiting file cannot be truncated, after which sendfile would pass it" {
    assert_errno EACCES run_python 'os.open(sys.argv[1], os.O_RDONLY | os.O_TRUNC)' "$GATE_A/ready"
}

@test "mv from another filesystem replaces a list or a value" {
    print_lines one two >hosts
    mv hosts "$BARRIER_A/expect"
    assert_output "$(print_lines one two)" cat "$BARRIER_A/expect"
    echo 5 >number
    mv number "$BARRIER_A/size"
    assert_output 5 cat "$BARRIER_B/size"
}

@test "a wait that fails with ESTALE is not bound to a later round by the kernel's retry" {
    spawn ready cat "$BARRIER_B/ready"
    assert_blocked b ready
    send_signal STOP b
    complete_round "$BARRIER_A/one"
    complete_round "$BARRIER_A/one"
    complete_round "$BARRIER_A/one"
    send_signal CONT b
    wait_for_exit ready
    # The mount may catch the first round's start, but must not print a later one or block.
    [[ $output == one ]] || assert_contains "$stderr" "$(get_error_text ESTALE)"
}

@test "an evicted node is looked up again, and a working directory stays usable" {
    echo 2 >"$BARRIER_A/size"
    cd "$BARRIER_A"
    assert_output 2 cat size
    mkdir "$TEST_DIR"/b/gates/n{1..600}
    stat "$TEST_DIR"/a/gates/n{1..600}/{ready,status} >/dev/null
    rmdir "$TEST_DIR"/b/gates/n{1..600}
    force_node_eviction
    assert_output 2 cat size
    assert_output 2 cat "$BARRIER_A/size"
    cd "$TEST_DIR"
}

@test "another client's hold with an impossible name shuts the gate, and can be removed" {
    zk create gates/g/ready ''
    assert_would_block "$GATE_A/ready"
    rm "$GATE_B"/foreign-*
    assert_output open cat "$GATE_A/ready"
}

@test "removing a hold under which another client has created znodes gives ENOTEMPTY" {
    zk create gates/g/hold ''
    zk create gates/g/hold/child ''
    assert_logged_error a ENOTEMPTY 'another client' rm "$GATE_A/hold"
}

@test "a directory that is read from any offset gives only whole names" {
    touch "$GATE_A/hold"
    run_python '
import ctypes
libc, entries = ctypes.CDLL(None), ctypes.create_string_buffer(4096)
for path in sys.argv[1:]:
    names, directory = [".", ".."] + os.listdir(path), os.open(path, os.O_RDONLY)
    for offset in range(50):
        os.lseek(directory, offset, os.SEEK_SET)
        length = libc.getdents64(directory, entries, len(entries))
        assert length == 0 or entries.raw[19:length].split(b"\0")[0].decode() in names, offset
' "$TEST_DIR/a" "$GATE_A"
}

@test "sendfile finds a value after a write that was refused, or a mere truncation" {
    echo 5 >"$BARRIER_A/size"
    assert_errno EINVAL write_lines "$BARRIER_A/size" many
    assert_output 5 busybox cat "$BARRIER_A/size"
    : >"$BARRIER_A/size"
    assert_output 5 busybox cat "$BARRIER_A/size"
}

# A bind mount holds a file as an O_PATH descriptor does, and only the latter needs no privilege.
@test "a file that is held without its path, as by a bind mount, survives other lookups" {
    echo 2 >"$BARRIER_A/size"
    touch "$GATE_B/hold"
    spawn holder run_python '
import time
print(os.getpid(), *[os.open(path, os.O_PATH) for path in sys.argv[1:]], flush=True)
time.sleep(600)' "$BARRIER_A/size" "$GATE_A/hold" "$GATE_A/ready"
    wait_until test -s holder.out
    local pid size hold ready
    read -r pid size hold ready <holder.out
    force_node_eviction
    assert_output 2 cat "/proc/$pid/fd/$size"
    assert_output b cat "/proc/$pid/fd/$hold"
    assert_would_block "/proc/$pid/fd/$ready"
}

@test "getcwd works after a lookup of the working directory in an outage" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    local directory=$TEST_DIR/c/jobs/j/instances/i
    mkdir "$TEST_DIR/a/jobs/j" "$TEST_DIR/a/jobs/j/instances/i"
    cd "$directory"
    expire_session c
    assert_errno EHOSTUNREACH ls "$directory"
    proxy_control c pass
    wait_until is_connected c
    assert_output "$directory" run_python 'print(os.getcwd())'
    cd "$TEST_DIR"
}

@test "tail -f shows new lines of errors, also once the oldest are discarded" {
    local i
    for i in {1..300}; do { : >"$BARRIER_A/.old$i"; } 2>/dev/null || true; done
    spawn follower tail -s 0.01 -n 1 -f "$TEST_DIR/a/errors"
    wait_until grep -q old300 follower.out
    for i in 1 2; do
        assert_fails touch "$BARRIER_A/.new$i"
        wait_until grep -q "new$i" follower.out
    done
    assert_output "$(tail -n 3 "$TEST_DIR/a/errors")" cat follower.out
}

@test "items of a removed job cannot be opened, also in an outage" {
    SESSION_TIMEOUT=2s start_proxied_mount c
    mkdir "$TEST_DIR/c/jobs/j"
    cd "$TEST_DIR/c/jobs/j"
    assert_output '' cat items
    proxy_control c cut
    wait_until not is_connected c
    rmdir "$TEST_DIR/a/jobs/j"
    assert_errno EHOSTUNREACH write_lines items one
    proxy_control c pass
    wait_until is_connected c
    assert_errno ENOENT write_lines items one
    cd "$TEST_DIR"
}

@test "a scratch file that is tied to its descriptor is removed when its writer is killed" {
    mkdir "$TEST_DIR/a/jobs/j"
    spawn writer run_python '
import time
os.write(os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT | os.O_DSYNC | os.O_NONBLOCK), b"one")
time.sleep(600)' "$TEST_DIR/a/jobs/j/new"
    wait_until test -s "$TEST_DIR/a/jobs/j/new"
    send_signal KILL writer
    wait_for_exit writer
    assert_fails test -e "$TEST_DIR/a/jobs/j/new"
}

@test "an expect that members forbid fails, also without a newline or as a prefix of the old one" {
    print_lines one two >"$BARRIER_A/expect"
    touch "$BARRIER_A/one"
    echo one >prefix
    assert_errno EBUSY bash -c 'printf other >"$0"' "$BARRIER_A/expect"
    assert_errno EBUSY cp prefix "$BARRIER_A/expect"
    printf 'one\ntwo' >"$BARRIER_A/expect"
    assert_output "$(print_lines one two)" cat "$BARRIER_B/expect"
}

# bats test_tags=large
@test "a mount's memory does not grow with the names that have gone from a busy directory" {
    local round initial_kib
    for round in {1..10}; do
        run_python 'for number in range(3000):
    os.mknod(f"{sys.argv[1]}-{number}")' "$GATE_A/$round"
        # Only a node that has been idle for some time is evicted.
        sleep 0.3
        ((round != 4)) || initial_kib=$(get_rss_kib a)
    done
    (($(get_rss_kib a) < initial_kib + 3 * 1024))
}
