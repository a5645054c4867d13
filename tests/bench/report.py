"""The results as Markdown tables, which also read well on a terminal."""

import math
from collections.abc import Callable, Iterable
from dataclasses import astuple
from fnmatch import fnmatch
from typing import TypeVar

from tabulate import tabulate

from results import Figure, Results, Target, Verdict

T = TypeVar("T")
# The sides of a table that compares two sizes of input, not two programs.
USUAL, TENFOLD = "usual", "tenfold"
COSTS = {
    "moved": "items moved",
    "requests": "requests",
    "transactions": "transactions",
    "bytes": "bytes",
    "fuse_requests": "FUSE requests",
    "cpu_ms": "mounts' CPU, ms",
}
# The first word of each target's path.
ORDER = ["Round", "Crowded", "Release", "Growth", "`coordfs", "Gate", "Rebalance", "Memory"]
SETUP_NAMES = ["one server", "1 ms delay", "three servers"]
# The sides that are not coordfs, and their names in the docs.
PEER_NAMES = {
    "Curator": "Curator",
    "kazoo": "kazoo",
    "a script on kazoo": "kazoo",
    "`xargs -n1 -P8`": "`xargs -P8`",
}
# The start of each table's title that the docs show, in their order, and its rows' labels.
ROW_LABELS = {
    "A barrier round": "Round, {case}, {side}",
    "Large barriers": "Round, {case}, {side}",
    "From the last arrival": "Release, {case}",
    "A gate opening": "{table}",
    "The commands": "{side}, {case}",
    "A rebalance": "Rebalance, {case}",
    "Failover": "Failover: {case}",
}
# For each set-up, the figure of coordfs and that of its peer, if there is one.
Comparisons = dict[str, tuple[Figure, Figure | None]]


def group(things: Iterable[T], key: Callable[[T], object]) -> list[list[T]]:
    groups: dict[object, list[T]] = {}
    for thing in things:
        groups.setdefault(key(thing), []).append(thing)
    return list(groups.values())


def spell(value: float | None) -> str:
    """To three digits, or more before the point."""
    if value is None:
        return ""
    if value == int(value) or abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.{2 - math.floor(math.log10(max(abs(value), 0.1)))}f}"


def table(headers: list[str], rows: list[list[str]], left: int) -> str:
    align = ["left"] * left + ["right"] * (len(headers) - left)
    return tabulate(rows, headers, "pipe", disable_numparse=True, colalign=align) if rows else ""


def by_target(results: Results) -> list[list[Verdict]]:
    def rank(verdicts: list[Verdict]) -> int:
        return ORDER.index(verdicts[0].target.path.split()[0].rstrip(","))

    return sorted(group(results.verdicts, lambda verdict: astuple(verdict.target)), key=rank)


def setups(results: Results) -> list[str]:
    return list(dict.fromkeys(verdict.setup for verdict in results.verdicts))


def spell_target(target: Target) -> str:
    return f"{'≤' if target.at_most else '≥'} {spell(target.bound)}{target.unit}"


def spell_verdict(verdict: Verdict) -> str:
    return f"{spell(verdict.value)}{verdict.target.unit} {'met' if verdict.met else 'MISSED'}"


def targets(results: Results) -> str:
    if not results.verdicts:
        return "No target was measured."
    rows = []
    for verdicts in by_target(results):
        target = verdicts[0].target
        cells = {verdict.setup: spell_verdict(verdict) for verdict in verdicts}
        row = [target.path, target.measure, spell_target(target)]
        rows.append(row + [cells.get(setup, "") for setup in setups(results)])
    met = sum(verdict.met for verdict in results.verdicts)
    ratios = table(["path", "measure", "target", *setups(results)], rows, left=2)
    return f"{ratios}\n\n{met} of {len(results.verdicts)} met."


def compare_sides(figures: list[Figure]) -> str:
    costs = [key for key in COSTS if any(key in figure.cost for figure in figures)]
    rows = [
        [figure.case, figure.side]
        + [spell(value) for value in (figure.median, figure.p99, figure.samples)]
        + [spell(figure.cost.get(key)) for key in costs]
        for case in group(figures, lambda figure: figure.case)
        for figure in case
    ]
    headers = ["case", "side", "median, ms", "p99, ms", "samples", *(COSTS[key] for key in costs)]
    return table(headers, rows, left=2)


def compare_sizes(figures: list[Figure]) -> str:
    costs = ["requests", "fuse_requests"] if figures[0].cost else []
    rows = [
        [usual.case]
        + [spell(value) for value in (usual.median, usual.p99, tenfold.median, tenfold.p99)]
        + [f"{tenfold.median / usual.median:.1f}x"]
        + [spell(tenfold.cost[key]) for key in costs]
        for usual, *larger in group(figures, lambda figure: figure.case)
        for tenfold in larger
    ]
    times = ["median, ms", "p99, ms", "tenfold: median", "p99", "growth"]
    return table(["what", *times, *(COSTS[key] for key in costs)], rows, left=1)


def details(results: Results) -> str:
    parts = []
    for figures in group(results.figures, lambda figure: figure.table):
        compare = compare_sizes if figures[0].side == USUAL else compare_sides
        parts.append(f"### {figures[0].table}\n\n{compare(figures)}")
    return "\n\n".join(parts)


def collect_comparisons(results: Results) -> dict[str, Comparisons]:
    """By row label. Of two figures with one label and set-up, the slower is kept."""
    rows: dict[str, Comparisons] = {}
    for title, template in ROW_LABELS.items():
        figures = [figure for figure in results.figures if figure.table.startswith(title)]
        for sides in group(figures, lambda figure: (figure.table, figure.case)):
            peer = next((figure for figure in sides if figure.side in PEER_NAMES), None)
            for ours in sides:
                if ours is peer or ours.side == TENFOLD or ours.side.startswith("floor"):
                    continue
                names = [name for name in SETUP_NAMES if name in ours.table + ours.case]
                setup = (names or SETUP_NAMES)[0]
                label = template.format(**vars(ours)).replace("touching again", "same names")
                row = rows.setdefault(label, {})
                if setup not in row or ours.median > row[setup][0].median:
                    row[setup] = ours, peer
    return rows


def format_speedup(speedup: float) -> str:
    factor = max(speedup, 1 / speedup)
    if factor < 1.05:
        return "equal"
    return f"{factor:,.{1 if factor < 10 else 0}f}x {'faster' if speedup > 1 else 'slower'}"


def format_figures(results: Results) -> str:
    """The one table of docs/performance.md, and the peaks of memory."""
    comparisons = collect_comparisons(results)
    compared_setups = [
        name
        for name in SETUP_NAMES
        if any(name in row and row[name][1] for row in comparisons.values())
    ]
    headers = ["Operation", "Time", "Requests"]
    headers += ["Peer", "Its time", "Its requests"] if compared_setups else []
    headers += [name.capitalize() for name in compared_setups]
    lines = [f"| {' | '.join(headers)} |", "|---" * len(headers) + "|"] if comparisons else []
    for label, row in comparisons.items():
        ours, peer = next(iter(row.values()))
        cells = [label, spell(ours.median), spell(ours.cost.get("requests"))]
        if peer:
            cells += [PEER_NAMES[peer.side], spell(peer.median), spell(peer.cost.get("requests"))]
            pairs = (row.get(name, (ours, None)) for name in compared_setups)
            cells += [format_speedup(b.median / a.median) if b else "" for a, b in pairs]
        lines.append(f"| {' | '.join(cells).rstrip(' |')} |")
    peaks = [
        f"- {row[0].target.path}: {spell(max(verdict.value for verdict in row))} MiB"
        for row in by_target(results)
        if row[0].target.path.startswith("Memory")
    ]
    return "\n".join([*lines, "", *peaks]).strip()


def format_headlines(results: Results) -> str:
    """For the README: the worst and the best case of each operation, over all set-ups."""
    comparisons = collect_comparisons(results)
    lines = []
    for pattern, description in (
        ("Round, *, new names", "A barrier round with new member names, against Curator"),
        ("Round, *, same names", "A round with the same names again"),
        ("Release, *, ready", "From the last arrival until all have read `ready`"),
        ("`coordfs work*", "`work --once -- true`, against `xargs -P`"),
    ):
        speedups = sorted(
            peer.median / ours.median
            for label, row in comparisons.items()
            for ours, peer in row.values()
            if peer and fnmatch(label, pattern)
        )
        if speedups:
            extremes = dict.fromkeys(map(format_speedup, (speedups[0], speedups[-1])))
            lines.append(f"- {description}: {' to '.join(extremes)}")
    return "\n".join(lines)


def method(results: Results) -> str:
    return "\n".join(f"- {key}: {value}" for key, value in results.method.items())
