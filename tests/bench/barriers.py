"""Barrier rounds and gate openings beside Curator's, and barriers at their largest."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

from crowds import Crowd, CuratorCrowd, FileCrowd, commit_times
from measure import Bench, Shape, Tally
from results import Figure, Target
from rig import Helper, Mount, Rig

SHAPES = [Shape(2, 2), Shape(8, 4), Shape(32, 32), Shape(64, 4), Shape(256, 4)]
CROWDED_SHAPES = [Shape(64, 4), Shape(256, 4)]
PHASES = ["ready", "done"]
FASTER = "speed, against Curator"


@contextmanager
def barrier_sides(
    rig: Rig, shape: Shape, jvm: Helper | None
) -> Iterator[tuple[list[Crowd], list[Mount]]]:
    """Touching again, new names and, if there is a JVM, Curator."""
    with rig.mounts(shape.mounts) as mounts:
        sides: list[Crowd] = [FileCrowd(rig, kind, shape, mounts) for kind in ("again", "new")]
        yield sides + ([CuratorCrowd(rig, "barrier", shape, jvm)] if jvm else []), mounts


def rounds_in(bench: Bench, seconds: float, round_ms: float) -> int:
    return bench.pick(max(4, round(seconds * 1000 / round_ms)), 1)


def warm_up(bench: Bench, side: Crowd, seconds: float) -> float:
    """Returns how long a round takes, in ms."""
    end = time.monotonic() + bench.pick(seconds, 0)
    rounds = 1
    while True:
        side.run_freely(rounds, tally := Tally())
        round_ms = median(tally.times_ms)
        if (left := end - time.monotonic()) <= 0:
            return round_ms
        rounds = rounds_in(bench, min(left, 0.5), round_ms)


def warm_up_jvms(bench: Bench, rig: Rig, jvm: Helper | None) -> None:
    """The servers and Curator are several times slower until they have been compiled."""
    with barrier_sides(rig, Shape(8, 4), jvm) as (sides, _):
        for side in sides:
            seconds = 7 if isinstance(side, CuratorCrowd) else 1
            warm_up(bench, side, seconds * (1.5 if len(rig.servers) > 1 else 1))


def time_rounds(bench: Bench, rig: Rig, sides: list[Crowd], turns: int) -> list[Figure]:
    batches = [rounds_in(bench, 0.25, warm_up(bench, side, 0.3)) for side in sides]
    tallies = [Tally() for _ in sides]
    floor = Tally()
    for _ in range(bench.pick(turns, 1)):
        for side, rounds, tally in zip(sides, batches, tallies):
            side.run_freely(rounds, tally)
        commits = commit_times(rig, 40)
        floor.times_ms += map(sum, zip(commits[::2], commits[1::2]))
    table, shape = f"A barrier round, {bench.setup}", sides[0].shape
    figures = [bench.record(table, shape, s.name, tally) for s, tally in zip(sides, tallies)]
    bench.record(table, shape, "floor: two commits", floor)
    return figures


def time_releases(bench: Bench, sides: list[Crowd], rounds: list[Figure]) -> list[list[Figure]]:
    """For each phase, a figure for each side."""
    tallies = [[Tally() for _ in PHASES] for _ in sides]
    for _ in range(bench.pick(3, 1)):
        for side, whole_round, phases in zip(sides, rounds, tallies):
            # In the time of a whole round the others have long since come to rest.
            pause_ms = whole_round.median + 2
            side.run_with_straggler(rounds_in(bench, 0.2, 3 * pause_ms), pause_ms, phases)
    table = f"From the last arrival to the last release, {bench.setup}"
    return [
        [
            bench.record(table, f"{side.shape}, {phase}", side.name, Tally(phases[i].times_ms))
            for side, phases in zip(sides, tallies)
        ]
        for i, phase in enumerate(PHASES)
    ]


def judge_shape(
    bench: Bench, shape: Shape, rounds: list[Figure], releases: list[list[Figure]]
) -> None:
    again, new, curator = rounds
    for ours in (again, new):
        crowded = ours is again and shape in CROWDED_SHAPES
        path = f"Round, {shape}, {ours.side}"
        bench.judge(Target(path, FASTER, 2), curator.median / ours.median)
        if crowded:
            path = f"Crowded round, {shape}, {ours.side}"
            bench.judge(Target(path, FASTER, 4), curator.median / ours.median)
            fewer = curator.cost["requests"] / ours.cost["requests"]
            bench.judge(Target(path, "fewer requests than Curator", 20), fewer)
    for phase, (again, new, curator) in zip(PHASES, releases):
        slower = max(again.median, new.median)
        bench.judge(Target(f"Release, {shape}, {phase}", FASTER, 2), curator.median / slower)


def barriers(bench: Bench, rig: Rig, jvm: Helper | None) -> None:
    peaks: list[float] = []
    for shape in bench.shapes:
        with barrier_sides(rig, shape, jvm) as (sides, mounts):
            rounds = time_rounds(bench, rig, sides, turns=5)
            releases = time_releases(bench, sides, rounds)
            peaks += (mount.peak_mib() for mount in mounts)
        if jvm:
            judge_shape(bench, shape, rounds, releases)
    path = f"Memory, barriers of up to {max(shape.members for shape in bench.shapes):,}"
    bench.judge(Target(path, "peak of the largest mount", 8, " MiB", at_most=True), max(peaks))


def gates(bench: Bench, rig: Rig, jvm: Helper | None) -> None:
    waiters = bench.pick(1000, 8)
    shape = Shape(waiters + 1, 4)
    pause_ms = bench.pick(150, 5)
    with rig.mounts(shape.mounts) as mounts:
        sides: list[Crowd] = [FileCrowd(rig, "gate", shape, mounts)]
        sides += [CuratorCrowd(rig, "gate", shape, jvm)] if jvm else []
        tallies = [Tally() for _ in sides]
        for turn in range(bench.pick(4, 2)):
            for side, tally in zip(sides, tallies):
                side.run_with_straggler(bench.pick(4, 1), pause_ms, [tally if turn else Tally()])
    table = f"A gate opening for {waiters:,} waiters on 4 mounts"
    ours, *peers = [bench.record(table, bench.setup, s.name, t) for s, t in zip(sides, tallies)]
    for curator in peers:
        bench.judge(Target(f"Gate, {waiters:,} waiters", FASTER, 2), curator.median / ours.median)


def time_large_rounds(bench: Bench, rig: Rig, shape: Shape) -> list[Figure]:
    with barrier_sides(rig, shape, None) as (sides, _):
        figures = []
        for side in sides:
            rounds = rounds_in(bench, 1, warm_up(bench, side, 0))
            side.run_freely(rounds, tally := Tally())
            figures.append(bench.record("Large barriers", shape, side.name, tally))
        return figures


def time_growth(bench: Bench, rig: Rig, few: Shape, many: Shape) -> None:
    """Growth counts as linear while a member's share of the requests rises by at most a fifth."""
    figures = [time_large_rounds(bench, rig, shape) for shape in (few, many)]
    for small, large in zip(*figures):
        path = f"Growth, {few} to {many}, {large.side}"
        growth = large.cost["requests"] / small.cost["requests"]
        bench.judge(Target(path, "requests in a round", 12, at_most=True), growth)
        if few.mounts == many.mounts:
            growth = large.median / small.median
            bench.judge(Target(path, "time of a round", 15, at_most=True), growth)


def many_mounts(bench: Bench, rig: Rig) -> None:
    few, many = bench.pick((20, 200), (2, 3))
    time_growth(bench, rig, Shape(few, few), Shape(many, many))


def many_members(bench: Bench, rig: Rig) -> None:
    few = bench.pick(1000, 4)
    time_growth(bench, rig, Shape(few, 4), Shape(10 * few, 4))
