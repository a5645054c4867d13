"""`coordfs run` and `coordfs work`, as whole processes."""

import os
import sys
from pathlib import Path

from measure import Bench, Tally
from results import Figure, Target
from rig import COORDFS, HERE, Rig, call, expect, fields

TABLE = "The commands"


def run(bench: Bench, rig: Rig) -> None:
    ours, kazoo, floor = Tally(), Tally(), Tally()
    turns, batch = bench.pick((6, 8), (2, 1))
    script = (sys.executable, HERE / "drivers/kazoo_run.py", rig.addresses[0], "/kazoo-run", 1)
    with rig.mounts(1) as mounts:
        barrier = mounts[0].path / "barriers/run"
        sides: list[tuple[Tally, tuple[object, ...]]] = [
            (ours, (COORDFS, "run", barrier, "--size", 1, "--")),
            (floor, ()),
        ]
        sides += [(kazoo, script)] if bench.peers else []
        for turn in range(turns):
            for kept, wrapper in sides:
                tally = kept if turn else Tally()
                with tally.counting(rig, mounts if kept is ours else [], batch):
                    for _ in range(batch):
                        with tally.timing():
                            call(*wrapper, "true")
        expect(fields((barrier / "status").read_text())["round"], str(turns * batch))
    case = "one member runs `true`"
    figure = bench.record(TABLE, case, "`coordfs run`", ours)
    if bench.peers:
        peer = bench.record(TABLE, case, "a script on kazoo", kazoo)
        target = Target("`coordfs run -- true`", "speed, against a script on kazoo", 15)
        bench.judge(target, peer.median / figure.median)
    bench.record(TABLE, case, "floor: `true` alone", floor)


def write_numbers(path: Path, count: int) -> Path:
    path.write_text("".join(f"{number}\n" for number in range(count)))
    return path


def time_batch(bench: Bench, rig: Rig, items: int, turns: int) -> list[Figure]:
    """The figure of `work`, then that of `xargs` if it is wanted."""
    ours, xargs = Tally(), Tally()
    listing = write_numbers(rig.directory / "numbers", items)
    with rig.mounts(1) as mounts:
        for _ in range(turns):
            job = mounts[0].path / rig.fresh("jobs/batch")
            with ours.counting(rig, mounts), ours.timing():
                call(COORDFS, "work", job, "--items-from", listing, "--once", "--", "true")
            expect(sorted(map(int, os.listdir(job / "finished"))), list(range(items)))
            if bench.peers:
                with xargs.timing():
                    call("xargs", "-a", listing, "-n1", "-P8", "true")
    sides = {"`coordfs work --once`": ours, "`xargs -n1 -P8`": xargs}
    case = f"`true` for {items:,} items"
    return [bench.record(TABLE, case, side, t) for side, t in sides.items() if t.times_ms]


def work(bench: Bench, rig: Rig) -> None:
    """The small batch is also the warm-up."""
    few, many = bench.pick((2000, 20_000), (4, 40))
    small, *_ = time_batch(bench, rig, few, bench.pick(3, 1))
    large, *peers = time_batch(bench, rig, many, bench.pick(2, 1))
    path = f"`coordfs work --once`, {many:,} items"
    for xargs in peers:
        bench.judge(Target(path, "rate, of `xargs`", 60, "%"), 100 * xargs.median / large.median)
    kept = (many / large.median) / (few / small.median)
    bench.judge(Target(path, f"rate, of that at {few:,} items", 85, "%"), 100 * kept)
