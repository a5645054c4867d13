#!/bin/sh
# One active process among many hosts. The job has a single item, so the other instances wait.
#
#   standby.sh MOUNT SERVICE COMMAND...    on each host
#
# COMMAND can pass $COORDFS_TOKEN to its storage, which should refuse a lower one than it has seen.
set -eu
job=${1:?usage: standby.sh MOUNT SERVICE COMMAND...}/jobs/$2
shift 2
exec coordfs work "$job" --items active -- "$@"
