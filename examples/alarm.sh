#!/bin/bash
# An alarm service that spreads its tables over however many instances are running.
#
#   alarm.sh MOUNT TABLES_DIR    on each host, or in each container
#
# A table is a file to which alarms are appended, one a line. Its checkpoint counts the alarms that
# have rung, so its next worker resumes from there.
set -eu

ring_alarms() {
    local table=$1 rung alarm stopping=''
    # Stopping only between alarms means that a hand-over rings none of them twice.
    trap 'stopping=yes' TERM
    rung=$(cat "$COORDFS_CHECKPOINT")
    exec <"$table"
    for ((skipped = 0; skipped < ${rung:=0}; skipped++)); do read -r alarm; done
    local partial=''
    until [[ $stopping ]]; do
        if IFS= read -r alarm; then
            echo "$COORDFS_ITEM: $partial$alarm"
            rung=$((rung + 1))
            # SIGTERM can interrupt a slow write, and it comes only once.
            echo "$rung" >"$COORDFS_CHECKPOINT" || echo "$rung" >"$COORDFS_CHECKPOINT"
            partial=''
        else
            partial+=$alarm
            sleep 0.2 &
            wait "$!" || true
        fi
    done
}

if [[ ${1-} == --worker ]]; then
    ring_alarms "$2/$COORDFS_ITEM"
else
    tables=${2:?usage: alarm.sh MOUNT TABLES_DIR}
    exec coordfs work "$1/jobs/alarms" --items-from <(ls "$tables") -- "$0" --worker "$tables"
fi
