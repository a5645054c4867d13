#!/bin/bash
# Fails, with the cause and the remedy, if this user cannot mount a FUSE filesystem here.
set -eu

# die_unusable CAUSE REMEDY
die_unusable() {
    printf 'FUSE is not usable here: %s.\n%s.\n' "$1" "$2" >&2
    exit 1
}

container_hint='start it with --device /dev/fuse --cap-add SYS_ADMIN'
container_hint+=' --security-opt apparmor=unconfined'
[[ -c /dev/fuse ]] ||
    die_unusable '/dev/fuse is missing' \
    "Run \"modprobe fuse\" as root; in a container_hint, $container_hint"
[[ -r /dev/fuse && -w /dev/fuse ]] ||
    die_unusable 'this user may not open /dev/fuse' 'Run "chmod 666 /dev/fuse" as root'
{ : <>/dev/fuse; } 2>/dev/null ||
    die_unusable '/dev/fuse cannot be opened' \
    "Run \"modprobe fuse\" as root; in a container_hint, $container_hint"

# Even the setuid fusermount3 gets no capability that is outside the bounding set.
cap_sys_admin=21
bounding_set=0x$(awk '$1 == "CapBnd:" { print $2 }' /proc/self/status)
((bounding_set >> cap_sys_admin & 1)) ||
    die_unusable 'mounting needs CAP_SYS_ADMIN' "In a container_hint, $container_hint"
((EUID == 0)) || [[ -u $(command -v fusermount3) ]] ||
    die_unusable 'fusermount3 is missing or not setuid' \
    'Run "apt-get install --reinstall fuse3" as root'
