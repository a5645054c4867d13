#!/bin/bash
# enter.sh CMD...: runs CMD as root in new mount, network and PID namespaces. Writes to /usr, /etc,
# /var, /run and /dev go to a tmpfs, the only network is a private loopback, the resolver reads only
# /etc/hosts, and all processes and mounts end when CMD exits.
set -euo pipefail

((EUID == 0)) || exec sudo --preserve-env=COORDFS,HARNESS_BUILD_DIR "$0" "$@"
[[ $1 == --inside && $$ == 1 ]] ||
    exec unshare --mount --net --pid --fork --kill-child --mount-proc "$0" --inside "$@"
shift

# The inherited copies of other tests' mounts would keep their daemons alive after an unmount.
umount --all --lazy --no-canonicalize --no-mtab --internal-only --types fuse.coordfs || true

export PATH=$PATH:/usr/sbin
ip link set lo up
mount -t tmpfs -o mode=755 tmpfs /run
for tree in usr etc var; do
    layer=/run/layers/$tree
    mkdir -p "$layer/upper" "$layer/work"
    mount -t overlay -o "lowerdir=/$tree,upperdir=$layer/upper,workdir=$layer/work" overlay "/$tree"
done

mkdir /run/dev
mount -t tmpfs -o mode=755 tmpfs /run/dev
cp -a /dev/{null,zero,random,urandom,fuse,fd,stdin,stdout,stderr} /run/dev
chmod 666 /run/dev/fuse
mount --move /run/dev /dev

printf '%s\n' '127.0.0.1 localhost' "127.0.0.1 $HOSTNAME" >/etc/hosts
printf '%s: files\n' passwd group hosts >/etc/nsswitch.conf
: >/etc/fstab
: >/etc/fuse.conf

# Other users may have no access to the build directory.
install -D "$COORDFS" /run/bin/coordfs
COORDFS=/run/bin/coordfs SANDBOX=1 "$@"
# This `exit` prevents an exec of CMD: the shell must remain, as PID 1, to reap daemons.
exit
