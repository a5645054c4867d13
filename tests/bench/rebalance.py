"""One more instance joins a job that three sessions share, beside kazoo's SetPartitioner."""

import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from commands import write_numbers
from measure import Bench, Tally
from results import Figure, Target
from rig import HERE, Helper, Rig, expect

SESSIONS = 3
TABLE = "A rebalance"


def checked_owners(lines: Iterable[str], items: int, instances: int) -> dict[str, str]:
    pairs = [line.split("\t") for line in lines]
    expect(sorted(int(item) for item, _ in pairs), list(range(items)))
    shares = Counter(owner for _, owner in pairs).values()
    expect((len(shares), max(shares) - min(shares) <= 1), (instances, True))
    return dict(pairs)


def count_moved(before: dict[str, str], after: dict[str, str]) -> int:
    return sum(before[item] != owner for item, owner in after.items())


def await_grants(instance: Path, count: int) -> None:
    """As a worker does. `ready` would add the cost of printing every item."""
    with (instance / ".events").open("rb") as events:
        while count > 0:
            count -= events.readline().startswith(b"grant\t")


def name_case(items: int, instances: int) -> str:
    return f"{items:,} items, {instances:,} to {instances + 1:,} instances"


def time_ours(bench: Bench, rig: Rig, items: int, instances: int) -> tuple[Figure, float]:
    """Also returns the peak memory of the largest mount."""
    tally = Tally()
    share = items // (instances + 1)
    with rig.mounts(SESSIONS) as mounts:
        jobs = [mount.path / "jobs/shared" for mount in mounts]
        jobs[0].mkdir()
        write_numbers(jobs[0] / "items", items)
        for i in range(instances):
            (jobs[i % SESSIONS] / f"instances/i{i}").mkdir()

        def settled(count: int) -> dict[str, str]:
            return checked_owners((jobs[0] / "ready").read_text().splitlines(), items, count)

        for turn in range(bench.pick(6, 1)):
            before = settled(instances)
            newcomer = jobs[turn % SESSIONS] / f"instances/new{turn}"
            with tally.counting(rig, mounts), tally.timing():
                newcomer.mkdir()
                await_grants(newcomer, share)
            expect(count_moved(before, settled(instances + 1)), share)
            tally.costs[-1]["moved"] = share
            newcomer.rmdir()
        peak = max(mount.peak_mib() for mount in mounts)
    return bench.record(TABLE, name_case(items, instances), "coordfs", tally), peak


def time_kazoo(bench: Bench, rig: Rig, items: int, instances: int, turns: int) -> Figure:
    tally = Tally()
    driver = (sys.executable, HERE / "drivers/kazoo_partition.py")
    path = rig.fresh("/k")
    with ExitStack() as stack:
        sessions = [Helper(*driver, server, path, items) for server in rig.spread(SESSIONS)]
        for session in sessions:
            stack.callback(session.kill)
            session.ask("settle", 1)
        sessions[0].ask("prepare")
        for i in range(instances):
            sessions[i % SESSIONS].ask("join", f"i{i}")

        def settle(count: int) -> list[str]:
            return [line for session in sessions for line in session.ask("settle", count)]

        for turn in range(turns):
            if turn:
                sessions[-1].ask("leave", f"new{turn - 1}")
            before = checked_owners(settle(instances), items, instances)
            with tally.counting(rig, []), tally.timing():
                sessions[-1].ask("join", f"new{turn}")
                lines = settle(instances + 1)
            after = checked_owners(lines, items, instances + 1)
            tally.costs[-1]["moved"] = count_moved(before, after)
    return bench.record(TABLE, name_case(items, instances), "kazoo", tally)


def rebalance(bench: Bench, rig: Rig) -> None:
    """kazoo goes last: its sessions end up with more ephemerals than a server can safely close."""
    few, many, fleet = bench.pick((1024, 100_000, 999), (144, 288, 17))
    small, _ = time_ours(bench, rig, few, 8)
    large, large_peak = time_ours(bench, rig, many, 8)
    slight, slight_peak = time_ours(bench, rig, many, fleet)

    # A hundred times the items. First as many times the moves, then about the same moves.
    for figure, bound in ((large, 1), (slight, 3)):
        path = f"Rebalance, {figure.case}"
        for key, cost in (("requests", "requests"), ("cpu_ms", "CPU time")):
            each, usual = (f.cost[key] / f.cost["moved"] for f in (figure, small))
            measure = f"{cost} per item moved, against {few:,} items"
            bench.judge(Target(path, measure, bound, at_most=True), each / usual)
    memory = Target(
        f"Memory, {many:,} items", "peak of the largest mount", 64, " MiB", at_most=True
    )
    bench.judge(memory, max(large_peak, slight_peak))

    if bench.peers:
        for ours, items, turns in bench.pick(
            [(small, few, 3), (large, many, 1)], [(small, few, 1)]
        ):
            kazoo = time_kazoo(bench, rig, items, 8, turns)
            target = Target(f"Rebalance, {ours.case}", "fewer requests than kazoo", 50)
            bench.judge(target, kazoo.cost["requests"] / ours.cost["requests"])
