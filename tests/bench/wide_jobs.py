"""A job's features, on a list of paths in several scripts."""

import fcntl
import os
import random
from functools import partial
from itertools import count
from pathlib import Path

from report import TENFOLD
from results import Target
from rig import call, expect, fields
from trial import Trials, at_two_sizes, equals, has_lines, time_listing, time_status

WORDS = ["logs", "2031", "données", "東京", "raw data", "eu-west-1", "50%", "thumbnails", "v2"]
ECHO_EACH_LINE = 'mapfile -t lines <"$1"; for line in "${lines[@]}"; do echo "$line"; done >"$2"'


def make_list(items: int, seed: int) -> str:
    chance = random.Random(seed)
    folders = ("/".join(chance.choices(WORDS, k=chance.randint(1, 5))) for _ in range(items))
    return "".join(f"/{folder}/{chance.getrandbits(48):x}.gz\n" for folder in folders)


def progress(job: Path, key: str) -> int:
    return int(fields((job / ".progress").read_text())[key])


def time_lists(trials: Trials, job: Path, items: int) -> None:
    """Each update is timed until the mount's next call shows that it is in force."""
    file, source = job / "items", trials.rig.directory / "list"
    seeds = count()

    def generate() -> None:
        source.write_text(make_list(items, next(seeds)))

    def in_force(_: object) -> int:
        return progress(job, "items")

    def check(listed: int) -> None:
        expect(listed, items)
        expect(sorted(file.read_text().splitlines()), sorted(source.read_text().splitlines()))

    def shorten() -> None:
        file.write_text(source.read_text().partition("\n")[2])
        expect(progress(job, "items"), items - 1)

    def append() -> int:
        return in_force(call("sh", "-c", 'head -n 1 "$1" >>"$2"', "sh", source, file))

    def write() -> int:
        return in_force(file.write_bytes(source.read_bytes()))

    def echo() -> int:
        return in_force(call("bash", "-c", ECHO_EACH_LINE, "bash", source, file))

    trials.time("a new list by write(2)", write, check, generate)
    trials.time("a new list by `cp`", lambda: in_force(call("cp", source, file)), check, generate)
    trials.time("a new list by an `echo` for each line", echo, check, generate)
    trials.time(
        "one item less by `sed -i`",
        lambda: in_force(call("sed", "-i", "1d", file)),
        equals(items - 1),
        write,
    )
    trials.time("one item more by `>>`", append, check, shorten)
    trials.time("`cat items`", partial(call, "cat", file), has_lines(items))


def time_views(trials: Trials, job: Path, items: int) -> None:
    shards = job / "instances/only"
    trials.time("`cat ready`", partial(call, "cat", job / "ready"), has_lines(items))
    trials.time(
        "readdir(3) of the shards",
        lambda: sum(name[0] != "." for name in os.listdir(shards)),
        equals(items),
    )
    time_listing(trials, "the shards", shards, has_lines(items, "-"))
    time_listing(trials, "`owners`", job / "owners", has_lines(items, "l"))
    time_status(trials, job, "item", items, f"0 of {items} running")


def time_shard(trials: Trials, job: Path, elsewhere: Path) -> None:
    shard = max((job / "instances/only").iterdir())
    checkpoint, mark = elsewhere / "checkpoints" / shard.name, job / "finished" / shard.name
    offsets, runs = count(), count(2)

    def claim() -> int:
        file = os.open(shard, os.O_RDONLY)
        fcntl.flock(file, fcntl.LOCK_EX)
        return file

    def save() -> str:
        shard.write_text(value := f"offset {next(offsets)}\n")
        return value

    def echo() -> str:
        call("sh", "-c", 'echo "$1" >"$2"', "sh", value := f"offset {next(offsets)}", shard)
        return f"{value}\n"

    def is_saved(value: str) -> None:
        expect(checkpoint.read_text(), value)

    def finish() -> None:
        file = claim()
        mark.touch()
        os.close(file)

    def start_run() -> None:
        (job / "run").write_text(f"{next(runs)}\n")

    def check_and_rerun(_: object) -> None:
        expect(progress(job, "finished"), 1)
        start_run()

    trials.time("a claim by flock(2)", claim, os.close)
    trials.time("a claim by `flock`", partial(call, "flock", shard, "true"), equals(""))
    trials.time("a checkpoint by write(2)", save, is_saved)
    trials.time("a checkpoint by `echo`", echo, is_saved)
    trials.time("read(2) of a checkpoint on another mount", checkpoint.read_text, equals(save()))
    trials.time("a claim and a mark by file calls", finish, check_and_rerun)
    trials.time("a new run", start_run, lambda _: expect(progress(job, "finished"), 0), finish)


@at_two_sizes("A job of {} items", usual=10_000)
def time_job(trials: Trials, items: int) -> None:
    here, there = (mount.path / "jobs/archive" for mount in trials.mounts)
    here.mkdir()
    (here / "instances/only").mkdir()
    time_lists(trials, here, items)
    time_views(trials, there, items)
    time_shard(trials, here, there)
    if trials.size == TENFOLD:
        path = f"Memory, {items:,} paths, listed and replaced"
        target = Target(path, "peak of the largest mount", 64, " MiB", at_most=True)
        trials.bench.judge(target, max(mount.peak_mib() for mount in trials.mounts))
