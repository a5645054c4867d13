#!/usr/bin/env bats
# `coordfs mount local`, and the lifecycle of its server.

load ../../harness/sandbox/sandbox

setup_file() {
    harness_setup "$BATS_FILE_TMPDIR"
}

before_each() {
    STATE_DIR=$XDG_STATE_HOME/coordfs
    mkdir a b
}

# The sandbox has no other Java process.
get_server_pid() {
    pgrep -r D,R,S,T -x java
}

has_server_stopped() {
    not get_server_pid && not pgrep -r D,R,S,T -x coordfs-local
}

@test "mounts share one server, which stops with the last and keeps its data" {
    run -0 coordfs mount local a
    assert_equal "$output" ''
    first=$(get_server_pid)
    coordfs mount local b
    assert_status_field b source local
    mkdir a/barriers/kept
    echo 3 >a/barriers/kept/size

    pid=$(get_status_field a pid)
    fusermount3 -u a
    wait_until not is_pid_alive "$pid"
    mkdir b/gates/later
    assert_output "$first" get_server_pid
    fusermount3 -u b
    wait_until has_server_stopped

    coordfs mount local a
    assert_output 3 cat a/barriers/kept/size
    assert_output later ls a/gates
    coordfs mount local/other b
    assert_output '' ls b/gates
}

@test "the server stops when the last mount is killed" {
    SOURCE=local start_mount a
    get_server_pid
    kill_mount a
    wait_until has_server_stopped
}

@test "Ctrl-C to the mount that started the server does not stop it" {
    SOURCE=local start_mounts a b
    send_signal INT a
    stop_mount a
    mkdir b/gates/g
    assert_status_field b connections 1
}

@test "mounts that start together get one server" {
    for i in {1..6}; do
        mkdir "m$i"
        spawn "racer$i" coordfs mount local "m$i"
    done
    for i in {1..6}; do
        assert_process_succeeds "racer$i"
        mkdir "m$i/gates/$i"
    done
    assert_output "$(seq 6)" ls m1/gates
    assert_equal "$(get_server_pid | wc -l)" 1
}

@test "a mount that starts while the server stops gets a working one" {
    for i in {1..4}; do
        coordfs mount local a
        mkdir "a/gates/$i"
        assert_output "$(seq "$i")" ls a/gates
        fusermount3 -u a
    done
}

@test "a mount that is killed while the server starts leaves nothing running" {
    spawn first coordfs mount local a
    wait_until get_server_pid
    kill -KILL "$(get_pid first)" || true
    stop_daemons
    wait_until has_server_stopped
}

@test "an interrupted first start is repeated" {
    mkdir -p "$STATE_DIR/data/version-2"
    echo half >"$STATE_DIR/data/version-2/log.1"
    echo half >"$STATE_DIR/secret.new"
    coordfs mount local a
    mkdir a/gates/g
}

@test "a killed server is restarted, and so is a killed supervisor" {
    coordfs mount local a
    coordfs mount local b
    mkdir a/gates/g
    kill -KILL "$(get_server_pid)"
    wait_until status_field_equals a connections 2
    assert_output g ls a/gates

    kill -KILL "$(pgrep -r D,R,S,T -x coordfs-local)"
    wait_until status_field_equals a connections 3
    mkdir a/gates/h
    wait_until output_equals $'g\nh' ls b/gates
    assert_equal "$(get_server_pid | wc -l)" 1

    # The new supervisor restarts and stops its server, as the first did.
    kill -KILL "$(get_server_pid)"
    wait_until status_field_equals a connections 4
    fusermount3 -u a
    fusermount3 -u b
    wait_until has_server_stopped
}

@test "the server takes another port when its last is in use" {
    coordfs mount local a
    address=$(get_status_field a server)
    stop_daemons
    proxy_launch conflict "$address=127.0.0.1:1"
    coordfs mount local a
    assert_fails status_field_equals a server "$address"
}

@test "the data goes to ~/.local/state by default, whatever the home is called" {
    home=$TEST_DIR/$'my \\home=界#'
    HOME=$home XDG_STATE_HOME=relative coordfs mount local a
    test -s "$home/.local/state/coordfs/secret"
    mkdir a/gates/g
}

@test "the server listens on loopback alone, and another user reaches neither it nor its data" {
    mkdir -p "$STATE_DIR"
    for _ in new restarted; do
        coordfs mount local a
        mkdir -p a/gates/g
        address=$(get_status_field a server)
        assert_equal "${address%:*}" 127.0.0.1
        assert_equal "$(ss -Hltu | awk '{ print $5 }')" "$address"

        assert_errno EACCES run_as "$BOB" ls "$STATE_DIR"
        assert_errno EACCES run_as "$BOB" cat "$STATE_DIR/secret"
        ZK=$address ZK_AUTH=$(<"$STATE_DIR/secret") assert_output '' run_unauthenticated_client /
        secret=$(cut -d: -f2 "$STATE_DIR/secret")
        assert_equal "${#secret}" 32
        assert_fails grep -qaF "$secret" /proc/[0-9]*/{cmdline,environ} /proc/mounts a/status \
            "$STATE_DIR/server.log"
        stop_daemons
    done
}

@test "each user has a server of their own" {
    for user in "$ALICE" "$BOB"; do
        install -d -o "$user" "$user" "$user/m"
        XDG_STATE_HOME=$TEST_DIR/$user run_as "$user" coordfs mount local "$user/m"
        run_as "$user" mkdir "$user/m/gates/$user"
        assert_output "$user" run_as "$user" ls "$user/m/gates"
    done
    XDG_STATE_HOME=$TEST_DIR/$ALICE assert_mount_error 'belongs to another user' \
        coordfs mount local a
}

@test "a missing package is named" {
    mv /usr/share/java/zookeeper.jar{,.hidden}
    assert_mount_error 'apt install zookeeper' coordfs mount local a
    mv /usr/share/java/zookeeper.jar{.hidden,}
}

@test "damaged state is reported, and no data is removed" {
    coordfs mount local a
    mkdir a/gates/kept
    stop_daemons

    mv "$STATE_DIR/secret" secret
    assert_mount_error 'restore it' coordfs mount local a
    mv secret "$STATE_DIR/secret"

    mv "$STATE_DIR/data/version-2/snapshot.0" snapshot
    assert_mount_error "$STATE_DIR/server.log" coordfs mount local a
    grep -q 'No snapshot found' "$STATE_DIR/server.log"
    mv snapshot "$STATE_DIR/data/version-2/snapshot.0"

    assert_mount_error 'drop auth_file' coordfs mount local a -o "auth_file=$STATE_DIR/secret"
    XDG_STATE_HOME=/etc/passwd assert_mount_error 'set XDG_STATE_HOME' coordfs mount local a
    coordfs mount local a
    assert_output kept ls a/gates
}

# Puts the state directory on a small filesystem, which after_each unmounts.
use_small_disk() {
    mkdir "$XDG_STATE_HOME"
    mount -t tmpfs -o size=4m tmpfs "$XDG_STATE_HOME"
}

after_each() {
    local result=0
    stop_daemons || result=1
    if mountpoint -q "$XDG_STATE_HOME"; then umount -l "$XDG_STATE_HOME"; fi
    return "$result"
}

# fill_disk FREE_BYTES
fill_disk() {
    assert_errno ENOSPC dd if=/dev/zero of="$XDG_STATE_HOME/filler" bs=4k count=2k
    truncate -s "-$1" "$XDG_STATE_HOME/filler"
}

# get_newest_file KIND: the path of the server's newest log or snapshot.
get_newest_file() {
    local path
    for path in "$STATE_DIR/data/version-2/$1".*; do
        echo "$((16#${path##*.})) $path"
    done | sort -n | tail -n 1 | cut -d' ' -f2-
}

@test "after a start with 4 KiB of disk free, the server starts with its data once there is space" {
    use_small_disk
    coordfs mount local a
    mkdir a/gates/kept
    stop_daemons

    fill_disk 4096
    run -125 coordfs mount local a
    message=$output
    stop_daemons
    rm "$XDG_STATE_HOME/filler"
    coordfs mount local a
    assert_output kept ls a/gates
    assert_contains "$message" 'free some space'
}

@test "a server whose disk fills under a mount restarts with its data once there is space" {
    use_small_disk
    coordfs mount local a
    mkdir a/gates/kept
    fill_disk 4096
    kill -KILL "$(get_server_pid)"
    wait_until output_equals 0 get_newest_log_size
    rm "$XDG_STATE_HOME/filler"
    wait_until mkdir -p a/gates/later
    assert_output $'kept\nlater' ls a/gates
}

get_newest_log_size() {
    stat -c %s "$(get_newest_file log)"
}

@test "torn logs, snapshots and configuration lose no data" {
    coordfs mount local a
    mkdir a/gates/kept
    stop_daemons
    # No snapshot is valid, and the newest log has half a header.
    truncate -s 0 "$STATE_DIR/data/version-2/snapshot.0" "$STATE_DIR/zoo.cfg"
    printf 'ZKLG\0\0' >"$STATE_DIR/data/version-2/log.fff"
    coordfs mount local a
    assert_output kept ls a/gates
    stop_daemons

    # The newest snapshot is cut short, and the newest log has only its preallocated zeros.
    truncate -s 100 "$(get_newest_file snapshot)"
    truncate -s 1M "$STATE_DIR/data/version-2/log.fff"
    coordfs mount local a
    assert_output kept ls a/gates
}
