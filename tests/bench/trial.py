"""Timing one feature at one size, for the tables that compare the usual size with ten times it."""

import json
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from measure import Bench, Section, Tally
from report import TENFOLD, USUAL
from rig import COORDFS, Mount, Rig, call, expect, fields

T = TypeVar("T")
SIZES = {USUAL: 1, TENFOLD: 10}
# Longer than the kernel keeps the name of a barrier, a gate or a job.
CACHE_SECONDS = 0.06


def equals(answer: object) -> Callable[[object], None]:
    return lambda result: expect(result, answer)


def mentions(word: str, count: int) -> Callable[[str], None]:
    return lambda text: expect(text.count(word), count)


def has_lines(count: int, start: str = "") -> Callable[[str], None]:
    return lambda text: expect(sum(line.startswith(start) for line in text.splitlines()), count)


def samples_wanted(seconds_spent: float) -> int:
    return 200 if seconds_spent < 0.2 else 3 if seconds_spent < 1 else 2


@dataclass
class Trials:
    bench: Bench
    rig: Rig
    mounts: list[Mount]
    table: str
    size: str

    def time(
        self,
        what: str,
        action: Callable[[], T],
        then: Callable[[T], object],
        first: Callable[[], object] = lambda: None,
    ) -> None:
        """Repeats `action`. `first` prepares for it, and `then` checks its result and undoes it;
        neither is measured. With mounts, the costs are those of the last repetition."""
        tally = Tally()
        start = time.monotonic()
        last = False
        while not last:
            wanted = samples_wanted(time.monotonic() - start)
            last = len(tally.times_ms) + 1 >= self.bench.pick(wanted, 1)
            first()
            costs = tally.counting(self.rig, self.mounts) if last and self.mounts else nullcontext()
            with costs, tally.timing():
                result = action()
            then(result)
        self.bench.record(self.table, what, self.size, tally)


def at_two_sizes(title: str, usual: int) -> Callable[[Callable[[Trials, int], None]], Section]:
    """Makes a section of trials, which get two new mounts at each size."""

    def run(part: Callable[[Trials, int], None], bench: Bench, rig: Rig) -> None:
        count = bench.pick(usual, 2)
        for size, factor in SIZES.items():
            with rig.mounts(2) as mounts:
                part(Trials(bench, rig, mounts, title.format(f"{count:,}"), size), count * factor)

    return lambda part: partial(run, part)


def time_listing(trials: Trials, subject: str, path: Path, check: Callable[[str], None]) -> None:
    """Each listing starts cold, as a person's would."""
    pause = partial(time.sleep, CACHE_SECONDS)
    trials.time(f"`ls -l` of {subject}", partial(call, "ls", "-l", path), check, pause)


def time_status(trials: Trials, directory: Path, key: str, count: int, summary: str) -> None:
    """It has `count` rows with this key, and the table for people says `summary`."""
    status, command = directory / "status", (COORDFS, "status", directory)
    kind = fields(status.read_text())["kind"]

    def check_file(text: str) -> None:
        has_lines(1, f"kind {kind}")(text)
        has_lines(count, f"{key} ")(text)

    trials.time(f"read(2) of a {kind}'s `status`", status.read_text, check_file)
    trials.time(f"`cat` of a {kind}'s `status`", partial(call, "cat", status), check_file)
    trials.time(f"`coordfs status` of a {kind}", partial(call, *command), mentions(summary, 1))
    trials.time(
        f"`coordfs status --json` of a {kind}",
        partial(call, *command, "--json"),
        lambda text: expect(len(json.loads(text)[f"{key}s"]), count),
    )
