"""The sides that take a crowd through a barrier or a gate, a batch of rounds at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

from measure import Shape, Tally
from rig import BUILD, Helper, Mount, Rig, WrongAnswer, call, expect

DRIVERS = BUILD / "tests/bench"
JARS = ["curator-recipes", "slf4j-nop"]
# The last arrival and the last release of each phase, in ms.
Round = list[float]


class Crowd(ABC):
    def __init__(self, rig: Rig, kind: str, shape: Shape, name: str) -> None:
        self.rig, self.kind, self.shape, self.name = rig, kind, shape, name

    @abstractmethod
    def drive(self, rounds: int, pause_us: int, costs: Tally) -> list[str]:
        """The driver's lines; see drivers/crowd.c."""

    def _batch(self, rounds: int, pause_ms: float, costs: Tally) -> list[Round]:
        """With one round more at the start, in which the threads are new."""
        lines = self.drive(rounds + 1, round(pause_ms * 1000), costs)
        expect(len(lines), rounds + 1)
        return [[int(word) / 1e6 for word in line.split()] for line in lines]

    def run_freely(self, rounds: int, tally: Tally) -> None:
        batch = self._batch(rounds, 0, tally)
        tally.times_ms += [later[-1] - earlier[-1] for earlier, later in pairwise(batch)]

    def run_with_straggler(self, rounds: int, pause_ms: float, phases: list[Tally]) -> None:
        """The cost of a whole round goes to the first phase."""
        for times in self._batch(rounds, pause_ms, phases[0])[1:]:
            for phase, arrival, release in zip(phases, times[::2], times[1::2], strict=True):
                phase.times_ms.append(release - arrival)


class FileCrowd(Crowd):
    NAMES = {"again": "touching again", "new": "new names", "gate": "coordfs"}

    def __init__(self, rig: Rig, kind: str, shape: Shape, mounts: list[Mount]) -> None:
        super().__init__(rig, kind, shape, self.NAMES[kind])
        self._mounts = mounts
        self._next_round = 1
        place = rig.fresh("gates/g" if kind == "gate" else "barriers/b")
        self._directories = [mount.path / place for mount in mounts]
        self._directories[0].mkdir()
        if kind != "gate":
            (self._directories[0] / "size").write_text(f"{shape.members}\n")

    def drive(self, rounds: int, pause_us: int, costs: Tally) -> list[str]:
        batch = (self.kind, self.shape.members, self._next_round, rounds, pause_us)
        self._next_round += rounds
        with costs.counting(self.rig, self._mounts, rounds):
            return call(DRIVERS / "crowd", *batch, *self._directories).splitlines()


class CuratorCrowd(Crowd):
    def __init__(self, rig: Rig, kind: str, shape: Shape, jvm: Helper) -> None:
        super().__init__(rig, kind, shape, "Curator")
        self._jvm = jvm
        jvm.ask("connect", *rig.spread(shape.mounts))

    def drive(self, rounds: int, pause_us: int, costs: Tally) -> list[str]:
        for _ in range(5):
            self._jvm.ask("prepare", self.kind, self.shape.members, rounds, pause_us)
            with costs.counting(self.rig, [], rounds):
                lines = self._jvm.ask("run")
            if lines:
                return lines
            costs.costs.pop()
        raise WrongAnswer("Curator hangs in every batch")


@contextmanager
def curator_jvm() -> Iterator[Helper]:
    path = ":".join([str(DRIVERS), *(f"/usr/share/java/{jar}.jar" for jar in JARS)])
    jvm = Helper("java", "-cp", path, "CuratorCrowd")
    try:
        yield jvm
    finally:
        jvm.kill()


def commit_times(rig: Rig, count: int) -> list[float]:
    return [int(ns) / 1e6 for ns in call(DRIVERS / "commit", rig.addresses[0], count).split()]
