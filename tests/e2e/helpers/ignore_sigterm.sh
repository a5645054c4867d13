#!/bin/bash
# ignore_sigterm.sh LOCK_FILE LABEL: a worker that closes its claim, ignores SIGTERM and has a
# child.
#
# It and its child hold an flock on LOCK_FILE, which is outside coordfs, and it appends LABEL to
# that file. If a previous worker still holds the lock, it appends LOCK_FILE to ./overlaps.
trap '' TERM
exec 60<&- 9>>"$1"
if ! flock -n 9; then
    echo "$1" >>overlaps
    flock 9
fi
sleep 600 &
echo "$2" >&9
wait
