#!/bin/bash
# Starts a descendant by each way of leaving a process group or a parent, and waits:
# escape.sh [ignore-term]
#
# Each descendant closes its claim and appends "METHOD PID" to ./started. If one from an earlier
# invocation is still alive, its line is first copied to ./overlaps.
# shellcheck disable=SC2016
touch started
while read -r method pid; do
    if kill -0 "$pid" 2>/dev/null; then echo "$method $pid" >>overlaps; fi
done <started

exec 60<&-
[[ ${1-} != ignore-term ]] || ignore='trap "" TERM;'
descendant=(/bin/sh -c "${ignore-}"'echo "$0 $$" >>started; exec sleep 200 <&- >&- 2>&-')
timeout 200 "${descendant[@]}" timeout &
setsid "${descendant[@]}" setsid &
(env -i setsid "${descendant[@]}" daemon &)
"${descendant[@]}" child &
set -m
"${descendant[@]}" job &
wait
