#!/usr/bin/env bats
# The recipes of docs/containers.md, with containers made of namespaces.
# shellcheck disable=SC2016

load ../../harness/sandbox/sandbox

CONTAINER=(unshare --pid --fork --kill-child --mount-proc --uts)

before_each() {
    mkdir -p shared/mount inner
    mount --bind shared shared
    mount --make-shared shared
    BARRIER=shared/mount/barriers/b
}

after_each() {
    stop_daemons
    umount --lazy "$TEST_DIR/shared"
}

mount_shared() {
    coordfs mount "$ZK$ZK_ROOT" shared/mount \
        -o "allow_other,uid=$ALICE,umask=077,session_timeout=60"
}

# run_in_container CMD...: runs CMD as an ordinary user, with no network, and with the host's mount
# at inner/mount.
run_in_container() {
    chmod 1777 "$TEST_DIR/.harness"
    "${CONTAINER[@]}" --net --propagation slave sh -ec '
        mount --rbind shared inner
        hostname "box-$0"
        exec setpriv --reuid "$0" --regid "$0" --clear-groups --bounding-set -all \
            --no-new-privs "$@"
    ' "$ALICE" "$@"
}

@test "unprivileged containers complete a round with the host" {
    mount_shared
    spawn tool run_in_container coordfs run inner/mount/barriers/b --size 3 --name tool -- \
        printenv COORDFS_RANK
    wait_until test -e "$BARRIER/tool"
    spawn bare run_in_container busybox sh -ec 'cd inner/mount/barriers/b
        touch bare; cat ready; touch finished/bare; cat done'
    coordfs run "$BARRIER" --name host -- true
    assert_process_succeeds tool 2
    assert_process_succeeds bare $'bare\nhost\ntool\n1'
}

@test "a container that is killed breaks its round" {
    mount_shared
    spawn faulted run_in_container coordfs run inner/mount/barriers/b --size 2 --name faulted -- \
        sleep 300
    wait_until test -e "$BARRIER/faulted"
    touch "$BARRIER/host"
    cat "$BARRIER/ready"
    send_signal KILL faulted
    assert_errno EOWNERDEAD cat "$BARRIER/done"
    assert_contains "$(get_status_field "$BARRIER" reason)" faulted
}

@test "a container's shards move when it is killed" {
    mount_shared
    spawn faulted run_in_container coordfs work inner/mount/jobs/j --items x --once \
        --name faulted -- sh -c 'echo half >"$COORDFS_CHECKPOINT"; sleep 300'
    wait_until output_equals half cat shared/mount/jobs/j/checkpoints/x
    spawn successor run_in_container coordfs work inner/mount/jobs/j --once --name successor -- \
        sh -c 'cat "$COORDFS_CHECKPOINT"'
    send_signal KILL faulted
    assert_process_succeeds successor half
}

@test "a running container sees the mount again after its daemon is replaced" {
    mount_shared
    spawn box run_in_container sh -c 'ls inner/mount/gates; echo started
        until cat inner/mount/gates/new/ready 2>/dev/null; do sleep 0.02; done'
    wait_until grep -q started box.out
    kill -KILL "$(get_status_field shared/mount pid)"
    wait_until assert_errno ENOTCONN cat shared/mount/status
    mount_shared
    mkdir shared/mount/gates/new
    assert_process_succeeds box $'started\nopen'
}

# assert_container_can_mount CMD...: CMD creates a container, which mounts coordfs and completes a
# round with the host.
assert_container_can_mount() {
    start_mount host
    spawn box "$@" sh -ec 'coordfs mount "$0" inner -o host=box
        coordfs run inner/barriers/b --size 2 --name box -- printenv COORDFS_LEADER_HOST
        umount inner' "$ZK$ZK_ROOT"
    assert_output box coordfs run host/barriers/b --size 2 --name host -- \
        printenv COORDFS_LEADER_HOST
    assert_process_succeeds box box
    assert_output 0 count_mounts_on "$TEST_DIR/inner"
}

@test "a container mounts for itself" {
    assert_container_can_mount "${CONTAINER[@]}"
}

@test "a rootless container mounts for itself" {
    assert_container_can_mount run_as "$ALICE" "${CONTAINER[@]}" --map-root-user
}

# The daemon sees every caller from outside its PID namespace as process 0.
@test "a sidecar container mounts for the others" {
    spawn sidecar "${CONTAINER[@]}" --propagation unchanged \
        coordfs mount -f "$ZK$ZK_ROOT" shared/mount -o "allow_other,uid=$ALICE"
    wait_until test -e shared/mount/status
    spawn tool run_in_container coordfs run inner/mount/barriers/b --size 3 --name tool -- true
    wait_until test -e "$BARRIER/tool"
    spawn bare run_in_container busybox sh -ec 'cd inner/mount/barriers/b
        touch bare; cat ready; touch finished/bare; cat done'
    touch "$BARRIER/host"
    cat "$BARRIER/ready"
    assert_errno EPERM touch "$BARRIER/finished/nobody"
    touch "$BARRIER/finished/host"
    assert_process_succeeds tool
    assert_process_succeeds bare $'bare\nhost\ntool\n1'
    assert_output x run_in_container coordfs work inner/mount/jobs/j --items x --once -- echo {}
    umount shared/mount
    assert_process_succeeds sidecar
}

@test "the error names the capability or device that a container lacks" {
    assert_mount_error '--cap-add SYS_ADMIN' setpriv --bounding-set -sys_admin \
        coordfs mount "$ZK" inner
    assert_mount_error '--device /dev/fuse' unshare --mount sh -ec \
        'mount -t tmpfs tmpfs /dev; exec "$@"' - coordfs mount "$ZK" inner
}
