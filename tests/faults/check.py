"""Checks a history against the promises: check.py HISTORY. Prints violations, or else totals.

A line is `MICROSECONDS HOST EVENT ARGUMENT...`, and each event is a method below. An actor notes an
intent before its call and an answer after it, so a slow actor cannot make a true answer look false.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

ROUND_SIZE = 3
BATCH_ITEMS = ("1", "2", "3", "4")

EARLY = "1, never early"
FALSE_SUCCESS = "2, never a false success"
TWO_WORKERS = "3, one worker per shard"
LOST = "5, nothing lost"


class Violation(Exception):
    pass


def require(condition: bool, promise: str, complaint: str) -> None:
    if not condition:
        raise Violation(f"promise {promise}: {complaint}")


@dataclass(frozen=True)
class Line:
    number: int
    host: str


@dataclass
class Round:
    number: str
    started_at: int
    roster: tuple[str, ...] = ()
    members: set[str] = field(default_factory=set)
    workers: int = 0


class Barrier:
    """A round is known by its leader, since numbers start again after a wipe."""

    def __init__(self) -> None:
        self._joins: dict[str, tuple[int, str]] = {}
        self._names: set[str] = set()
        self._by_leader: dict[str, Round] = {}
        self._by_attempt: dict[str, Round] = {}
        self._numbers: set[str] = set()

    def joins(self, line: Line, attempt: str, name: str) -> None:
        self._joins[attempt] = line.number, name
        self._names.add(name)

    def starts(self, line: Line, attempt: str, leader: str, number: str, *roster: str) -> None:
        is_new = leader not in self._by_leader
        round_ = self._by_leader.setdefault(leader, Round(number, line.number))
        self._by_attempt[attempt] = round_
        joined_at, name = self._joins[attempt]
        require(joined_at < round_.started_at, EARLY, "the round had started without this member")
        require(self._names >= {leader, *roster}, EARLY, "it lists a name that has not joined")
        require(name not in round_.members, EARLY, "this member has been in this round before")
        round_.members.add(name)
        require(len(round_.members) <= ROUND_SIZE, EARLY, "the round has too many members")
        require(number == round_.number, EARLY, f"others were told round {round_.number}")
        require(not is_new or number not in self._numbers, EARLY, "two rounds have this number")
        self._numbers.add(number)
        round_.roster = round_.roster or roster
        if roster:
            require(len(set(roster)) == ROUND_SIZE, EARLY, "the roster has the wrong size")
            require(roster == round_.roster, EARLY, f"others were told {round_.roster}")
        if round_.roster:
            require(round_.members <= set(round_.roster), EARLY, "a member is not on the roster")

    def worked(self, _: Line, attempt: str) -> None:
        self._by_attempt[attempt].workers += 1

    def succeeds(self, _: Line, attempt: str, number: str = "") -> None:
        require(attempt in self._by_attempt, FALSE_SUCCESS, "this member never started")
        round_ = self._by_attempt[attempt]
        require(round_.workers == ROUND_SIZE, FALSE_SUCCESS, f"only {round_.workers} have finished")
        require(number in ("", round_.number), FALSE_SUCCESS, f"its round is {round_.number}")

    def fails(self, _: Line, *_why: str) -> None:
        """Under faults, any attempt may."""

    def wiped(self, _: Line) -> None:
        self._numbers.clear()


class Gate:
    """The gate is surely shut from the return of a host's touch until that host begins its rm."""

    def __init__(self) -> None:
        self._holders: set[str] = set()
        self._open_until = 0
        self._waits: dict[str, int] = {}

    def holds(self, line: Line, _hold: str) -> None:
        if not self._holders:
            self._open_until = line.number
        self._holders.add(line.host)

    def releases(self, line: Line) -> None:
        self._holders.discard(line.host)

    def waits(self, line: Line, attempt: str) -> None:
        self._waits[attempt] = line.number

    def passes(self, _: Line, attempt: str) -> None:
        was_open = self._waits.pop(attempt) < self._open_until or not self._holders
        require(was_open, EARLY, "the gate was shut throughout this wait")

    def wiped(self, _: Line) -> None:
        self._holders.clear()


class Jobs:
    """A checkpoint is a counter, which each worker reads and saves one higher."""

    def __init__(self) -> None:
        self._grants: dict[tuple[str, str], tuple[int, str]] = {}
        self._known: Counter[str] = Counter()
        self._highest_tried: Counter[str] = Counter()
        self._processed: Counter[str] = Counter()
        self._complete_run = 0

    def overlaps(self, _: Line, *_shard: str) -> None:
        require(False, TWO_WORKERS, "the last worker still holds the outside lock")

    def begins(self, line: Line, job: str, item: str, token: str, run: str) -> None:
        last, grant = self._grants.get((job, item), (-1, "")), (int(token), line.host)
        self._grants[job, item] = grant
        require(grant == last or grant[0] > last[0], TWO_WORKERS, f"the last grant was {last}")
        if job == "batch":
            require(int(run) > self._complete_run, LOST, "this item was marked for that run")

    def reads(self, _: Line, item: str, value: str) -> None:
        known, tried = self._known[item], self._highest_tried[item]
        self._known[item], self._highest_tried[item] = int(value), max(tried, int(value) + 1)
        require(int(value) >= known, LOST, f"the checkpoint had reached {known}")
        require(int(value) <= tried, LOST, "nobody has written this checkpoint")

    def saved(self, _: Line, item: str, value: str) -> None:
        self._known[item] = int(value)

    def processed(self, _: Line, item: str, run: str) -> None:
        self._processed[item] = max(self._processed[item], int(run))

    def completes(self, _: Line, run: str) -> None:
        missed = [item for item in BATCH_ITEMS if self._processed[item] < int(run)]
        require(not missed, FALSE_SUCCESS, f"the items {missed} have not been processed")
        self._complete_run = max(self._complete_run, int(run))

    def wiped(self, _: Line) -> None:
        self._grants.clear()
        self._known.clear()
        self._complete_run = 0


class Faults:
    def injects(self, _: Line, *_fault: str) -> None:
        """No fault excuses anything, but for a wipe."""

    def heals(self, _: Line) -> None:
        """The rig itself waits for the recovery, which is promise 4."""


def check(history: Iterable[str]) -> tuple[list[str], dict[str, int]]:
    models = (Barrier(), Gate(), Jobs(), Faults())
    violations: list[str] = []
    totals: dict[str, int] = defaultdict(int)
    for number, text in enumerate(history, 1):
        _, host, event, *arguments = text.split()
        totals[event] += 1
        steps = [getattr(model, event) for model in models if hasattr(model, event)]
        if not steps:
            sys.exit(f"line {number}: unknown event: {text}")
        for step in steps:
            try:
                step(Line(number, host), *arguments)
            except Violation as violation:
                violations.append(f"line {number}: {text.strip()}: breaks {violation}")
    return violations, totals


def main(path: str) -> None:
    with open(path, encoding="utf-8") as history:
        violations, totals = check(history)
    if violations:
        sys.exit("\n".join([*violations[:20], f"{len(violations)} violations"]))
    print(
        "{injects} faults, no violation: {succeeds} members succeeded and {fails} failed, {passes} "
        "passed the gate, {begins} workers began, {saved} checkpoints, {completes} batches".format_map(
            totals
        )
    )


if __name__ == "__main__":
    main(sys.argv[1])
