#!/bin/sh
# Launches one process of a multi-node program, with the variables that PyTorch's env:// reads.
# The barrier provides each node's rank and the leader's address. If one node fails, all stop.
#
#   launch.sh MOUNT NODES CMD...    on each node
#
# The leader's address is its mount's host name, which `-o host=ADDRESS` sets.
set -eu
barrier=${1:?usage: launch.sh MOUNT NODES CMD...}/barriers/launch nodes=$2
shift 2

# shellcheck disable=SC2016
exec coordfs run "$barrier" --size "$nodes" --timeout 10m --fail-fast --rm -- sh -c '
    export RANK=$COORDFS_RANK WORLD_SIZE=$COORDFS_SIZE
    export MASTER_ADDR=$COORDFS_LEADER_HOST MASTER_PORT=${MASTER_PORT:-29500}
    exec "$@"' sh "$@"
