#!/bin/sh
# A gate around a database migration: no service starts during one, or after one that failed.
#
#   migration.sh MOUNT migrate CMD...    on one host
#   migration.sh MOUNT start CMD...      on each host that runs the service
set -eu
usage='usage: migration.sh MOUNT migrate|start CMD...'
mount=${1:?$usage} role=${2:?$usage}
shift 2
# A hold in a plain directory would not stop the other hosts.
[ -e "$mount/status" ] || { echo "coordfs is not mounted at $mount" >&2 && exit 2; }
gate=$mount/gates/schema
mkdir -p "$gate"

case $role in
migrate)
    # If CMD fails or this host dies, the hold stays, and waiters get EOWNERDEAD.
    exec 9>"$gate/migrating"
    flock 9
    "$@" 9>&-
    rm "$gate/migrating"
    ;;
start)
    cat "$gate/ready" >/dev/null
    exec "$@"
    ;;
*)
    echo "$usage" >&2
    exit 2
    ;;
esac
