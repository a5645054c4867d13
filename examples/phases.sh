#!/bin/sh
# A test on several hosts, in named phases. If any host fails or dies, in a phase or between two,
# every host stops and fails.
#
#   phases.sh MOUNT HOSTS CMD...    on each host; CMD gets the phase in $PHASE
set -eu
barriers=${1:?usage: phases.sh MOUNT HOSTS CMD...}/barriers hosts=$2

# One round spans the whole test, so that no host waits at a phase for one that has died.
if [ "${COORDFS_BARRIER-}" = '' ]; then
    exec coordfs run "$barriers/test" --size "$hosts" --timeout 5m --fail-fast -- "$0" "$@"
fi

shift 2
for phase in set-up load verify; do
    PHASE=$phase coordfs run "$barriers/test-$phase" --size "$hosts" -- "$@"
done
