"""What one run has found, as it is stored."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass
class Figure:
    """The times of one operation in ms, and the median of each of its costs."""

    table: str
    case: str
    side: str
    samples: int
    median: float
    p99: float
    cost: dict[str, float]


@dataclass
class Target:
    path: str
    measure: str
    bound: float
    unit: str = "x"
    at_most: bool = False


@dataclass
class Verdict:
    target: Target
    setup: str
    value: float

    @property
    def met(self) -> bool:
        if self.target.at_most:
            return self.value <= self.target.bound
        return self.value >= self.target.bound


@dataclass
class Results:
    method: dict[str, str]
    figures: list[Figure] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @staticmethod
    def load(path: Path) -> "Results":
        stored = json.loads(path.read_text())
        return Results(
            stored["method"],
            [Figure(**figure) for figure in stored["figures"]],
            [Verdict(Target(**v["target"]), v["setup"], v["value"]) for v in stored["verdicts"]],
        )
