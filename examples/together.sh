#!/bin/bash
# Five workers start together, work for different times, and end together.
#
#   together.sh MOUNT...    the workers are spread over the mounts, as they would be over hosts
set -eu
mounts=("${1:?usage: together.sh MOUNT...}" "${@:2}")

worker() {
    local barrier=$1/barriers/together me=$2 seconds=$3 members round
    mkdir -p "$barrier"
    echo 5 >"$barrier/size"

    # Join. The lock ties the membership to this process, so even kill -9 is noticed.
    exec 9>"$barrier/$me"
    flock 9
    log_message "$me has joined, through $1"

    members=$(cat "$barrier/ready")
    log_message "$me starts, with ${members//$'\n'/ }"
    sleep "$seconds" 9>&-
    log_message "$me has finished its part"

    touch "$barrier/finished/$me"
    round=$(cat "$barrier/done")
    log_message "$me leaves: everyone has finished round $round"
}

log_message() {
    echo "$(date +%T.%2N)  $1"
}

workers=()
trap 'kill "${workers[@]}" 2>/dev/null || true' EXIT
for number in 1 2 3 4 5; do
    worker "${mounts[number % ${#mounts[@]}]}" "worker$number" "0.$((2 * number - 1))" &
    workers+=("$!")
    sleep 0.15
done
for pid in "${workers[@]}"; do wait "$pid"; done
workers=()
