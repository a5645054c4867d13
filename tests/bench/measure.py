"""Taking times and costs, and keeping them."""

import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from statistics import median
from typing import TypeVar

from results import Figure, Results, Target, Verdict
from rig import Mount, Rig, WrongAnswer

T = TypeVar("T")
ONE_SERVER, THREE_SERVERS, DELAYED = "one server", "three servers", "1 ms delay"
PATIENCE_SECONDS = 120


@dataclass(frozen=True)
class Shape:
    members: int
    mounts: int

    def __str__(self) -> str:
        return f"{self.members:,}/{self.mounts}"


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise WrongAnswer(f"still waiting after {PATIENCE_SECONDS} s")
        time.sleep(0.001)


def wait_until_idle(mounts: Sequence[Mount]) -> None:
    """A mount may go on working after it has answered, and that is part of the cost."""
    used = None
    while used != (used := [mount.cpu_ms() for mount in mounts]):
        time.sleep(0.01)


def read_meters(rig: Rig, mounts: Sequence[Mount]) -> dict[str, float]:
    wait_until_idle(mounts)
    meters = rig.traffic()
    if mounts:
        meters["cpu_ms"] = sum(mount.cpu_ms() for mount in mounts)
        meters["fuse_requests"] = sum(mount.fuse_requests() for mount in mounts)
    return meters


@dataclass
class Tally:
    times_ms: list[float] = field(default_factory=list)
    costs: list[dict[str, float]] = field(default_factory=list)

    @contextmanager
    def timing(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.times_ms.append((time.perf_counter() - start) * 1000)

    @contextmanager
    def counting(self, rig: Rig, mounts: Sequence[Mount], operations: int = 1) -> Iterator[None]:
        before = read_meters(rig, mounts)
        yield
        after = read_meters(rig, mounts)
        self.costs.append({key: (after[key] - before[key]) / operations for key in after})


@dataclass
class Bench:
    """What was asked for, and what has been found so far."""

    results: Results
    shapes: list[Shape]
    peers: bool
    smoke: bool
    setup: str = ONE_SERVER

    def pick(self, full: T, smoke: T) -> T:
        return smoke if self.smoke else full

    def record(self, table: str, case: object, side: str, tally: Tally) -> Figure:
        times = sorted(tally.times_ms)
        keys = tally.costs[0] if tally.costs else {}
        cost = {key: median(each[key] for each in tally.costs) for key in keys}
        p99 = times[math.ceil(0.99 * len(times)) - 1]
        figure = Figure(table, str(case), side, len(times), median(times), p99, cost)
        self.results.figures.append(figure)
        print(f"{table}: {case}, {side}: {figure.median:.3f} ms", file=sys.stderr)
        return figure

    def judge(self, target: Target, value: float) -> None:
        self.results.verdicts.append(Verdict(target, self.setup, value))


Section = Callable[[Bench, Rig], None]
