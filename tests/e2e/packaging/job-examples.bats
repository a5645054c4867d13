#!/usr/bin/env bats
# The examples of jobs.
# shellcheck disable=SC2016

load ../helpers/commands

EXAMPLES=$REPO_DIR/examples

# get_shard_counts_by_instance JOB_DIR
get_shard_counts_by_instance() {
    get_status_field "$1" instance | cut -f 4 | xargs
}

@test "alarm.sh: tables move as instances come and go, and no alarm is missed or rung twice" {
    mkdir tables
    touch tables/table{1..8}
    local round=0 name
    set_alarms() {
        round=$((round + 1))
        for name in table{1..8}; do
            printf '%s\n' "$round."{1..5} >>"tables/$name"
            printf '%s\n' "$name: $round."{1..5} >>expected
        done
    }
    has_each_alarm_rung_once() { cmp <(sort expected) <(sort service?.out); }
    wait_for_shard_counts() {
        wait_until output_equals "$1" get_shard_counts_by_instance "$TEST_DIR/a/jobs/alarms" &&
            wait_until has_each_alarm_rung_once
    }
    start_service() { spawn "service$1" "$EXAMPLES/alarm.sh" "$TEST_DIR/$2" tables; }

    start_service 1 a
    set_alarms
    start_service 2 b
    wait_for_shard_counts '4 4'
    start_service 3 a
    set_alarms
    start_service 4 b
    wait_for_shard_counts '2 2 2 2'
    set_alarms
    send_signal TERM service1
    assert_process_succeeds service1
    wait_until has_each_alarm_rung_once
    wait_until output_equals 15 sort -u "$TEST_DIR"/a/jobs/alarms/checkpoints/*
    send_signal KILL service2
    wait_until output_equals '4 4' get_shard_counts_by_instance "$TEST_DIR/a/jobs/alarms"
    set_alarms
    wait_for_shard_counts '4 4'
}

@test "standby.sh: one host is active, and a standby takes over with a higher token" {
    local serve='exec 9>lock; flock -n 9 && echo "$COORDFS_TOKEN" && exec sleep 600; touch overlap'
    spawn first "$EXAMPLES/standby.sh" "$TEST_DIR/a" scheduler sh -c "$serve"
    wait_until test -s first.out
    spawn second "$EXAMPLES/standby.sh" "$TEST_DIR/b" scheduler sh -c "$serve"
    wait_until output_equals 2 get_progress_field "$TEST_DIR/b/jobs/scheduler" instances
    cat "$TEST_DIR/b/jobs/scheduler/ready"
    assert_fails test -s second.out
    send_signal KILL first
    wait_until test -s second.out
    (($(<second.out) > $(<first.out)))
    assert_fails test -e overlap
}

@test "worker.py: shards move with their checkpoints" {
    mkdir "$JOB_A"
    write_lines "$JOB_A/items" x y
    spawn one "$EXAMPLES/worker.py" "$JOB_A" one
    wait_for_output one '^y 2$'
    spawn two "$EXAMPLES/worker.py" "$JOB_B" two
    wait_until has_min_line_count 2 two.out
    assert_output '1 1' get_shard_counts_by_instance "$JOB_A"
    send_signal KILL one
    wait_for_output two '^x '
    wait_for_output two '^y '
    assert_output '' uniq -d <(sort one.out two.out)
}

@test "compress.sh: two hosts share a batch, and work that was done is no failure" {
    mkdir logs
    local number
    for number in {1..20}; do echo "$number" >"logs/day $number"; done
    find "$TEST_DIR/logs" -type f >list
    gzip 'logs/day 7'
    spawn on-a "$EXAMPLES/compress.sh" "$TEST_DIR/a" list
    spawn on-b "$EXAMPLES/compress.sh" "$TEST_DIR/b" list
    assert_process_succeeds on-a
    assert_process_succeeds on-b
    assert_output "$(seq 20)" sort -n <(zcat logs/*)
    assert_output '' find logs -type f ! -name '*.gz'

    write_lines 'logs/day 1' 21
    touch -d '1 minute' list
    "$EXAMPLES/compress.sh" "$TEST_DIR/a" list
    assert_output 21 zcat 'logs/day 1.gz'
}

@test "hourly: a host's crontab and another's timer share each hour's run" {
    mkdir bin
    write_lines customers ann bob cy
    write_lines bin/make-report '#!/bin/sh' 'echo "$COORDFS_RUN $1" >>reports'
    write_lines bin/date '#!/bin/sh' "exec $(command -v date) -d \"\$NOW\" \"\$@\""
    chmod +x bin/*
    # run_scheduled_command MOUNT FILE PREFIX: the command that follows PREFIX in the file.
    run_scheduled_command() {
        PATH=$TEST_DIR/bin:$EXAMPLES/hourly:$PATH \
            sh -c "$(sed -n "s|/mnt/coordfs|$1|; s|/etc/||; s|^$3||p" "$EXAMPLES/hourly/$2")"
    }
    export NOW
    for NOW in '2027-03-01 23:00Z' '2027-03-02 00:00Z'; do
        spawn cron run_scheduled_command a crontab '0 [* ]*'
        spawn timer run_scheduled_command b reports.service ExecStart=
        assert_process_succeeds cron
        assert_process_succeeds timer
    done
    assert_output "$(printf '%s\n' {2027030123,2027030200}\ {ann,bob,cy})" sort reports
    systemd-analyze calendar "$(sed -n 's/^OnCalendar=//p' "$EXAMPLES/hourly/reports.timer")"
}
