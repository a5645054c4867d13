#!/bin/sh
# Synchronized steps: no host begins a step before every host has finished the previous one.
#
#   rounds.sh MOUNT HOSTS NAME STEPS CMD...    on each host; CMD gets the step in $STEP
set -eu
barrier=${1:?usage: rounds.sh MOUNT HOSTS NAME STEPS CMD...}/barriers/steps
hosts=$2 me=$3 steps=$4
shift 4

mkdir -p "$barrier"
echo "$hosts" >"$barrier/size"
# Leaving in the middle of a step breaks it, which stops the other hosts too.
trap 'rm -f "$barrier/$me"' EXIT
trap 'exit 1' INT TERM

for step in $(seq "$steps"); do
    touch "$barrier/$me" # leaves the last round, and joins the next
    cat "$barrier/ready" >/dev/null
    STEP=$step "$@"
    touch "$barrier/finished/$me"
    cat "$barrier/done" >/dev/null
done
