#!/usr/bin/env bats
# `coordfs mount`: sources, the mount point, detaching, logs and bad input.
# shellcheck disable=SC2016

load ../../harness/sandbox/sandbox

before_each() {
    MOUNT_POINT=$TEST_DIR/m
    mkdir "$MOUNT_POINT"
}

@test "mount returns when the mount responds, and creates the root with its parents" {
    run -0 coordfs mount "$ZK$ZK_ROOT/deep/er" m
    assert_equal "$output" ''
    assert_status_field m state connected
    assert_status_field m host "$HOSTNAME"
    assert_status_field m session_timeout_ms 10000
    assert_output "$ZK$ZK_ROOT/deep/er fuse.coordfs" findmnt -nro SOURCE,FSTYPE "$MOUNT_POINT"
    assert_output 'format 2' zk get deep/er
}

@test "the port defaults to 2181 and the root to /coordfs; names and IPv6 addresses work" {
    echo '127.0.0.1 zk.test' >>/etc/hosts
    proxy_launch default "127.0.0.1:2181=$ZK"
    coordfs mount zk.test m
    mkdir m/gates/seen
    zk exists /coordfs/gates/seen

    spawn relay /usr/bin/python3 "$HARNESS_DIR/sandbox/relay6.py" 2182 "$ZK"
    wait_until grep -q listening relay.out
    SOURCE='[::1]:2182' start_mount six
    assert_output seen ls six/gates
    assert_status_field six server '[::1]:2182'
}

@test "a list with dead and unknown servers mounts, and is shown whole" {
    source=127.0.0.1:1,unknown.test,$ZK$ZK_ROOT
    coordfs mount "$source" m
    assert_output "$source" findmnt -no SOURCE "$MOUNT_POINT"
}

@test "a source may have spaces after its commas, and semicolons are rejected with a hint" {
    source="127.0.0.1:1, $ZK$ZK_ROOT"
    chown "$ALICE" m
    run_as "$ALICE" coordfs mount "$source" m
    assert_output "$source" findmnt -no SOURCE "$MOUNT_POINT"
    run_as "$ALICE" grep -qx "server $ZK" m/status
    mkdir other
    assert_mount_error 'separate servers with a comma' coordfs mount "$ZK;$ZK" other
}

@test "options take effect in any position" {
    coordfs mount -o 'host=web\,1' "$ZK$ZK_ROOT" -o session_timeout=1.5,uid=7,gid=8 m -oumask=027
    assert_status_field m host web,1
    assert_status_field m session_timeout_ms 1500
    assert_output '7 8 750' stat -c '%u %g %a' m/barriers
}

@test "ro can wait, and changes nothing" {
    start_mount a
    start_mount b -o ro
    mkdir a/gates/g
    touch a/gates/g/hold
    assert_errno EROFS rm b/gates/g/hold
    assert_errno EROFS mkdir b/gates/other
    spawn reader cat b/gates/g/ready
    wait_for_pending_count b 1
    rm a/gates/g/hold
    assert_process_succeeds reader open
}

@test "a mount point may have any name, and be reached through a link" {
    mkdir $'a b,\\\t界'
    ln -s $'a b,\\\t界' link
    coordfs mount "$ZK$ZK_ROOT" link/
    assert_status_field link state connected
    assert_mount_error 'already a coordfs mount' coordfs mount "$ZK$ZK_ROOT" link
}

@test "the daemon inherits no descriptor, working directory or session from its caller" {
    mkdir here
    # The command substitution returns only when every writer has closed its pipe.
    assert_equal "$(cd here && flock ../lock coordfs mount "$ZK$ZK_ROOT" ../m 2>&1)" ''
    flock -n lock true
    pid=$(get_status_field m pid)
    assert_output / readlink "/proc/$pid/cwd"
    assert_equal "$(($(ps -o sid= "$pid")))" "$pid"
}

@test "closed standard streams and ignored signals do no harm" {
    env --ignore-signal=CHLD --block-signal=TERM coordfs mount "$ZK$ZK_ROOT" m <&- >&- 2>&-
    kill "$(get_status_field m pid)"
    wait_until output_equals 0 count_mounts_on "$MOUNT_POINT"
}

@test "unmounting and SIGTERM close the session immediately" {
    start_mount a
    mkdir a/barriers/b
    echo 2 >a/barriers/b/size
    for stop_command in 'fusermount3 -u m' 'umount m' 'kill "$(sed -n "s/^pid //p" m/status)"'; do
        # The session timeout exceeds WAIT_TIMEOUT_S, so an expiry cannot pass the test.
        coordfs mount "$ZK$ZK_ROOT" m -o session_timeout=60s
        touch a/barriers/b/stays m/barriers/b/goes
        cat a/barriers/b/ready
        spawn waiter cat a/barriers/b/done
        sh -c "$stop_command"
        assert_process_errno EOWNERDEAD waiter
        wait_until output_equals 0 count_mounts_on "$MOUNT_POINT"
        rm a/barriers/b/stays
    done
}

@test "a daemon that is shutting down tolerates more SIGTERMs, and exits 0" {
    start_mount m
    spawn signaller bash -c 'while ((SECONDS < 10)) && kill "$0"; do :; done' "$(get_pid m)"
    wait_until has_exited m
    stop_mount m
}

# Claims the shard x on mount m as descriptor 8. The instance `successor` is on mount a.
claim_shard() {
    start_mounts m a
    mkdir m/jobs/j m/jobs/j/instances/old
    echo x >m/jobs/j/items
    cat m/jobs/j/ready
    mkdir a/jobs/j/instances/successor
    spawn events cat m/jobs/j/instances/old/.events
    wait_until grep -q ^grant events.out
    exec 8<m/jobs/j/instances/old/x
    flock 8
}

@test "SIGTERM under a claim sends lost, and closes the session at its release" {
    SESSION_TIMEOUT=60s claim_shard
    send_signal TERM m
    wait_until grep -q ^lost events.out
    assert_output x ls a/jobs/j/instances/old
    assert_true is_running m
    exec 8<&-
    stop_mount m
    wait_until output_equals x ls a/jobs/j/instances/successor
}

@test "SIGTERM under a claim that is never released leaves the session to expire" {
    SESSION_TIMEOUT=4s claim_shard
    stop_mount m
    assert_contains "$(<m.log)" 'left to expire'
    wait_until output_equals x ls a/jobs/j/instances/successor
}

@test "an unmount is refused under a waiter, and SIGTERM fails the waiter" {
    start_mount m
    mkdir m/barriers/b
    spawn waiter cat m/barriers/b/ready
    wait_for_pending_count m 1
    assert_errno EBUSY fusermount3 -u m
    stop_mount m
    assert_process_errno ECONNABORTED waiter
    assert_output 0 count_mounts_on "$MOUNT_POINT"
}

@test "a list is stored even if an unmount precedes the release of its handle" {
    start_mounts m a
    mkdir m/jobs/j
    # close(2) would wait for the stopped daemon, so the last reference is in a socket's queue.
    python3 -Sc 'import os, signal, socket, sys
sender, receiver = socket.socketpair()
with open("m/jobs/j/items", "w") as items:
    print("first", file=items)
    socket.send_fds(sender, [b"x"], [items.fileno()])
os.kill(int(sys.argv[1]), signal.SIGSTOP)' "$(get_pid m)"
    assert_errno EBUSY fusermount3 -u m
    send_signal CONT m
    wait_until output_equals first cat a/jobs/j/items

    exec 8>m/jobs/j/items
    echo second >&8
    fusermount3 -uz m
    exec 8>&-
    wait_until has_exited m
    assert_output second cat a/jobs/j/items
}

@test "a stale mount is replaced, even while it is in use" {
    coordfs mount "$ZK$ZK_ROOT" m
    exec 8<m/status
    kill -KILL "$(get_status_field m pid)"
    wait_until assert_errno ENOTCONN cat m/status
    coordfs mount "$ZK$ZK_ROOT" m/
    assert_status_field m state connected
    assert_output 1 count_mounts_on "$MOUNT_POINT"
}

@test "a stale mount that lets other users in is replaced through a link, and by mount(8)" {
    ln -sf "$COORDFS" /usr/sbin/mount.coordfs
    ln -s m link
    coordfs mount "$ZK$ZK_ROOT" m -o allow_other
    for command in 'coordfs mount "$0" link/' 'mount -t coordfs "$0" m'; do
        kill -KILL "$(get_status_field m pid)"
        wait_until assert_errno ENOTCONN cat m/status
        sh -c "$command -o allow_other" "$ZK$ZK_ROOT"
        assert_status_field m state connected
        assert_output 1 count_mounts_on "$MOUNT_POINT"
    done
}

# Aborts the FUSE connection of the mount m, as the kernel does after a request timeout.
abort_connection() {
    local device
    device=$(findmnt --kernel -nro MAJ:MIN --nocanonicalize --mountpoint "$MOUNT_POINT")
    mkdir -p /run/fusectl
    mount -t fusectl fusectl /run/fusectl
    echo 1 >"/run/fusectl/${device#0:}/abort"
    umount /run/fusectl
}

@test "an aborted connection is logged, exits 125 and leaves no stale mount" {
    spawn daemon coordfs mount -f "$ZK$ZK_ROOT" m
    wait_until test -e m/status
    mkdir m/barriers/b
    spawn waiter cat m/barriers/b/ready
    wait_for_pending_count m 1
    abort_connection
    assert_process_errno ECONNABORTED waiter
    wait_for_exit daemon
    assert_equal "$status" 125
    assert_contains "$(<daemon.err)" "$MOUNT_POINT: the kernel aborted the FUSE connection"
    assert_output 0 count_mounts_on "$MOUNT_POINT"
}

@test "an ordinary user's idle daemon also reports an aborted connection, and unmounts" {
    start_datagram_listener syslog /dev/log
    chmod 666 /dev/log
    chown "$ALICE" m
    run_as "$ALICE" coordfs mount "$ZK$ZK_ROOT" m
    abort_connection
    wait_until grep -q 'the kernel aborted the FUSE connection' syslog.out
    wait_until output_equals 0 count_mounts_on "$MOUNT_POINT"
}

@test "a daemon that detects its unmount late exits 0, and leaves its successor mounted" {
    start_mount m
    send_signal STOP m
    umount --no-canonicalize "$MOUNT_POINT"
    coordfs mount "$ZK$ZK_ROOT" m
    stop_mount m
    assert_status_field m state connected
}

# with_request_timeouts DEFAULT MAX CMD...: CMD reads these values from the two fs.fuse sysctls.
with_request_timeouts() {
    mkdir -p sysctls/fuse
    echo "$1" >sysctls/fuse/default_request_timeout
    echo "$2" >sysctls/fuse/max_request_timeout
    mount --bind sysctls /proc/sys/fs
    local result=0
    "${@:3}" || result=$?
    umount /proc/sys/fs
    return "$result"
}

@test "with a kernel request timeout, mounting warns of its effect on waits" {
    start_datagram_listener syslog /dev/log
    while read -r default max expected; do
        run -0 with_request_timeouts "$default" "$max" coordfs mount "$ZK$ZK_ROOT" m
        assert_contains "$output" "fails all its waits, when one wait lasts longer than $expected"
        wait_until grep -qF "$expected" syslog.out
        umount m
    done <<'END'
60 0 60 s; run 'sysctl fs.fuse.default_request_timeout=0'
0 5 15 s; run 'sysctl fs.fuse.max_request_timeout=0'
600 90 90 s; run 'sysctl fs.fuse.default_request_timeout=0 fs.fuse.max_request_timeout=0'
END
    run -0 with_request_timeouts 0 0 coordfs mount "$ZK$ZK_ROOT" m
    assert_equal "$output" ''
}

@test "a daemon that was unmounted lazily leaves its successor mounted when it exits" {
    start_mount m
    exec 8<m/status
    fusermount3 -uz m
    coordfs mount "$ZK$ZK_ROOT" m 8<&-
    stop_mount m
    assert_status_field m state connected
}

@test "auto_unmount leaves no stale mount" {
    for _ in {1..10}; do
        coordfs mount "$ZK$ZK_ROOT" m -o auto_unmount
        kill -KILL "$(get_status_field m pid)"
        wait_until output_equals 0 count_mounts_on "$MOUNT_POINT"
    done
}

@test "a live mount is not covered, nor is a frozen one" {
    start_mount m
    assert_mount_error 'already a coordfs mount; use it' coordfs mount "$ZK/other" m
    send_signal STOP m
    assert_mount_error 'does not answer' coordfs mount "$ZK/other" m
    send_signal CONT m
    assert_output 1 count_mounts_on "$MOUNT_POINT"
    assert_status_field m root "$ZK_ROOT"
}

@test "a directory inside a mount is refused, and one beside it with a longer name is not" {
    coordfs mount "$ZK$ZK_ROOT" m
    mkdir m/gates/deep m2
    assert_mount_error "inside the coordfs mount $MOUNT_POINT;" \
        coordfs mount "$ZK$ZK_ROOT" m/barriers
    assert_mount_error "inside the coordfs mount $MOUNT_POINT;" \
        coordfs mount "$ZK$ZK_ROOT" m/gates/deep
    assert_output "$MOUNT_POINT" list_mounts_under "$TEST_DIR"
    coordfs mount "$ZK$ZK_ROOT" m2
}

@test "of many mounts that race for a directory, one wins" {
    for i in {1..8}; do spawn "racer$i" coordfs mount "$ZK$ZK_ROOT" m; done
    success_count=0
    for i in {1..8}; do
        wait_for_exit "racer$i"
        if ((status == 0)); then
            success_count=$((success_count + 1))
        else
            assert_contains "$(<"racer$i.err")" already
        fi
    done
    assert_equal "$success_count" 1
    assert_output 1 count_mounts_on "$MOUNT_POINT"
}

@test "a mount that is interrupted while it connects never appears" {
    proxy_start slow
    proxy_control slow blackhole
    spawn command coordfs mount "$PROXY$ZK_ROOT" m -o session_timeout=60s
    wait_until pgrep -P "$(get_pid command)"
    kill -KILL "$(get_pid command)"
    wait_until not pgrep -x coordfs
    assert_output 0 count_mounts_on "$MOUNT_POINT"
}

@test "an ordinary user mounts, replaces a stale mount and unmounts through fusermount3" {
    assert_mount_error 'a directory that you own' run_as "$ALICE" coordfs mount "$ZK$ZK_ROOT" m
    chmod 1777 m
    assert_mount_error 'a directory that you own' run_as "$ALICE" coordfs mount "$ZK$ZK_ROOT" m
    chown "$ALICE" m
    run_as "$ALICE" coordfs mount "$ZK$ZK_ROOT" m
    run_as "$ALICE" mkdir m/gates/g
    kill -KILL "$(run_as "$ALICE" sed -n 's/^pid //p' m/status)"
    wait_until assert_errno ENOTCONN run_as "$ALICE" cat m/status
    run_as "$ALICE" coordfs mount "$ZK$ZK_ROOT" m
    assert_output open run_as "$ALICE" cat m/gates/g/ready
    run_as "$ALICE" fusermount3 -u m
    assert_output 0 count_mounts_on "$MOUNT_POINT"
}

@test "an ordinary user's error message names the missing FUSE prerequisite" {
    chown "$ALICE" m
    assert_mount_error user_allow_other run_as "$ALICE" coordfs mount "$ZK$ZK_ROOT" m -o allow_other
    assert_mount_error NoNewPrivileges run_as "$ALICE" setpriv --no-new-privs coordfs mount \
        "$ZK$ZK_ROOT" m
    chmod 600 /dev/fuse
    assert_mount_error 'chmod 666 /dev/fuse' run_as "$ALICE" coordfs mount "$ZK$ZK_ROOT" m
    chmod 666 /dev/fuse
    mv /usr/bin/fusermount3{,.hidden}
    assert_mount_error 'apt install fuse3' run_as "$ALICE" coordfs mount "$ZK$ZK_ROOT" m
    mv /usr/bin/fusermount3{.hidden,}
}

@test "an ordinary user who is given CAP_SYS_ADMIN needs no fusermount3" {
    chmod 1777 "$TEST_DIR/.harness"
    setpriv --reuid "$ALICE" --regid "$ALICE" --clear-groups --no-new-privs \
        --inh-caps +sys_admin --ambient-caps +sys_admin coordfs mount "$ZK$ZK_ROOT" m
    run_as "$ALICE" mkdir m/gates/g
}

# Breaks a round, then the connection, and waits for the mount to recover.
generate_log_events() {
    mkdir m/barriers/b
    echo 1 >m/barriers/b/size
    touch m/barriers/b/me
    cat m/barriers/b/ready
    echo 'disk full' >m/barriers/b/abort
    assert_errno ECANCELED cat m/barriers/b/done
    proxy_control link cut
    wait_until status_field_equals m state disconnected
    proxy_control link pass
    wait_until status_field_equals m state connected
}

# has_expected_log_events FILE PREFIX_REGEX: FILE has one line for each event of
# generate_log_events, and no other.
has_expected_log_events() {
    mapfile -t lines <"$1"
    assert_equal "${#lines[@]}" 4 || return
    local prefix="$2$MOUNT_POINT: "
    [[ ${lines[0]} =~ ${prefix}connected && ${lines[1]} =~ $prefix.*disk\ full ]] &&
        [[ ${lines[2]} =~ $prefix.*lost && ${lines[3]} =~ $prefix.*connected ]]
}

@test "a daemon logs to syslog" {
    start_datagram_listener syslog /dev/log
    proxy_start link
    coordfs mount "$PROXY$ZK_ROOT" m
    generate_log_events
    wait_until has_expected_log_events syslog.out \
        "^<(2[4-9]|3[01])>.* coordfs\[$(get_status_field m pid)\]: "
}

@test "-f logs to standard error, and notifies systemd when it is ready" {
    start_datagram_listener syslog /dev/log
    start_datagram_listener systemd "$TEST_DIR/notify"
    proxy_start link
    NOTIFY_SOCKET=$TEST_DIR/notify spawn daemon coordfs mount -f "$PROXY$ZK_ROOT" m
    wait_until output_equals READY=1 cat systemd.out
    generate_log_events
    fusermount3 -u m
    assert_process_succeeds daemon ''
    assert_true has_expected_log_events daemon.err '^coordfs: '
    assert_output '' cat syslog.out
}

# Breaks a round on the mount m, which logs that, and then uses the mount.
break_round_and_read_state() {
    mkdir m/barriers/b
    echo 1 >m/barriers/b/size
    touch m/barriers/b/me
    cat m/barriers/b/ready >/dev/null
    echo 'disk full' >m/barriers/b/abort
    assert_errno ECANCELED cat m/barriers/b/done
    get_status_field m state
}

@test "a full pipe on standard error blocks neither the mount nor its exit" {
    mkfifo log
    exec 8<>log
    spawn daemon bash -c 'exec coordfs mount -f "$0" m 2>log' "$ZK$ZK_ROOT"
    wait_until test -e m/status
    assert_errno EAGAIN dd if=/dev/zero of=log bs=1 count=2M oflag=nonblock
    spawn client break_round_and_read_state
    assert_process_succeeds client connected
    send_signal TERM daemon
    assert_process_succeeds daemon
}

@test "a stalled syslog daemon does not block the mount, and gets the messages later" {
    start_datagram_listener syslog /dev/log
    coordfs mount "$ZK$ZK_ROOT" m
    send_signal STOP syslog
    /usr/bin/python3 "$HARNESS_DIR/sandbox/fill_socket.py" /dev/log
    spawn client break_round_and_read_state
    assert_process_succeeds client connected
    send_signal CONT syslog
    wait_until grep -q 'disk full' syslog.out
}

@test "-o debug enables the libraries' logs" {
    spawn daemon coordfs mount "$ZK$ZK_ROOT" m -o debug
    wait_until test -e m/status
    wait_until grep -q ZOO_ daemon.err
    wait_until grep -q LOOKUP daemon.err
    fusermount3 -u m
    assert_process_succeeds daemon
}

@test "mount(8)'s calling convention" {
    ln -s "$COORDFS" mount.coordfs
    ./mount.coordfs "$ZK$ZK_ROOT" m -f -o rw
    assert_output 0 count_mounts_on "$MOUNT_POINT"
    ./mount.coordfs "$ZK$ZK_ROOT" m -snv -o rw,noexec,_netdev,nofail,user=x,strange -t fuse.coordfs
    assert_status_field m state connected
}

@test "the mount helper exits 1 for wrong usage and 32 for a failed mount, as mount(8) documents" {
    ln -sf "$COORDFS" /usr/sbin/mount.coordfs
    run -1 mount.coordfs "$ZK"
    run -1 mount -t coordfs "$ZK" m -o colour
    run -32 mount -t coordfs "$ZK" missing
    run -32 mount -t coordfs 127.0.0.1:1 m
    assert_contains "$output" 127.0.0.1:1
    mkdir -p "$XDG_STATE_HOME/coordfs/start.lock"
    run -32 mount -t coordfs local m
    assert_contains "$output" start.lock
}

@test "a usage error is reported in one line" {
    assert_mount_error 'needs a source and a directory' coordfs mount
    assert_mount_error 'needs a source and a directory' coordfs mount m
    assert_mount_error 'with no spaces' coordfs mount zk1, zk2 m
    assert_mount_error 'the source comes first' coordfs mount m local
    assert_mount_error 'the source comes first' coordfs mount "$MOUNT_POINT" "$ZK"
    assert_mount_error 'name is empty' coordfs mount "$ZK" ''
    assert_mount_error 'names no server' coordfs mount '' m
    assert_mount_error 'names no server' coordfs mount "$ZK_ROOT" m
    assert_mount_error 'bad port' coordfs mount localhost:65536 m
    assert_mount_error "'-x' is not an option" coordfs mount -x "$ZK" m
    assert_mount_error '-o needs a value' coordfs mount "$ZK" m -o
    assert_mount_error "'colour' is not a mount option" coordfs mount "$ZK" m -o colour
    assert_mount_error 'such as 10s' coordfs mount "$ZK" m -o session_timeout=soon
    assert_mount_error 'create it with mkdir' coordfs mount "$ZK" missing
    assert_mount_error 'Not a directory' coordfs mount "$ZK" /etc/passwd
    assert_mount_error 'cannot read the auth_file' coordfs mount "$ZK" m -o auth_file=missing
    assert_mount_error 'over the limit' coordfs mount "$ZK" m -o auth_file=/dev/zero
    assert_mount_error '\x1b[2J' coordfs mount $'\e[2J' m
    assert_output 0 count_mounts_on "$MOUNT_POINT"
    run -0 coordfs mount --help
    assert_contains "$output" session_timeout
}

@test "the error names a server that is down or unresponsive" {
    start_datagram_listener systemd "$TEST_DIR/notify"
    assert_mount_error 127.0.0.1:1 coordfs mount 127.0.0.1:1 m -o session_timeout=500ms
    NOTIFY_SOCKET=$TEST_DIR/notify assert_mount_error 127.0.0.1:1 \
        coordfs mount -f 127.0.0.1:1 m -o session_timeout=500ms
    proxy_start silent
    proxy_control silent blackhole
    assert_mount_error "$PROXY" coordfs mount "$PROXY" m -o session_timeout=500ms
    assert_output 0 count_mounts_on "$MOUNT_POINT"
    assert_output '' cat systemd.out
}

# bats test_tags=large
@test "a mount that connects but can never register exits 125" {
    # The registration exceeds jute.maxbuffer, so the server closes the connection.
    ZK_JAVA='-XX:TieredStopAtLevel=1 -Djute.maxbuffer=150' zk_start 1
    spawn command coordfs mount "$ZK/root" m
    wait_for_exit command
    assert_equal "$status" 125
    assert_contains "$(<command.err)" 'could not register this mount under /root'
    assert_output 0 count_mounts_on "$MOUNT_POINT"
}

@test "the error names a host that cannot be resolved" {
    assert_mount_error unknown.test coordfs mount unknown.test m -o session_timeout=500ms
    assert_contains "$(<error.err)" 'not known'
    assert_output 0 count_mounts_on "$MOUNT_POINT"
}

@test "a root in a newer format, or with another program's data, is refused and left alone" {
    zk create newer $'format 3\n'
    assert_mount_error 'format 3' coordfs mount "$ZK$ZK_ROOT/newer" m
    zk create foreign '{"brokers": 3}'
    assert_mount_error "$ZK_ROOT/foreign" coordfs mount "$ZK$ZK_ROOT/foreign" m
    assert_output $'foreign\nnewer' zk tree .
    assert_output 'format 3' zk get newer
    assert_output 0 count_mounts_on "$MOUNT_POINT"
}
