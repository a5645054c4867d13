"""The chart: how many times faster than Curator, on each path and set-up."""

import math
from html import escape

from report import by_target, setups, spell
from results import Results

CHARTED = ("Round", "Release", "Gate")
COLOURS = ["#0072b2", "#e69f00", "#009e73"]
WIDTH, LEFT, RIGHT, TOP, BAR, GAP = 780, 220, 50, 84, 10, 8


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def draw(results: Results) -> str:
    rows = [row for row in by_target(results) if row[0].target.path.startswith(CHARTED)]
    names = setups(results)
    values = [verdict.value for row in rows for verdict in row]
    # The axis doubles at each step, and bars grow either way from a tie.
    low = math.floor(math.log2(min([1.0, *values]) / 1.1) if min(values, default=1) < 1 else 0)
    high = math.ceil(math.log2(max([4.0, *values])))
    pitch = len(names) * BAR + GAP
    height = TOP + len(rows) * pitch + GAP

    def place(ratio: float) -> float:
        return LEFT + (math.log2(ratio) - low) / (high - low) * (WIDTH - LEFT - RIGHT)

    title = "How many times faster coordfs is than Curator (medians; members/mounts)"
    parts = [box(0, 0, WIDTH, height, "white"), text(12, 24, title, 'font-size="16"')]
    for i, name in enumerate(names):
        parts += [
            box(LEFT + 130 * i, 40, BAR, BAR, COLOURS[i]),
            text(LEFT + 130 * i + 15, 49, name),
        ]
    for ratio in (2**power for power in range(low, high + 1)):
        label = {1: "a tie", 2: "2x, the target"}.get(ratio, f"{ratio}x")
        parts.append(box(place(ratio), TOP - 6, 1, height - TOP, "#555" if ratio == 2 else "#ddd"))
        parts.append(text(place(ratio), TOP - 11, label, 'text-anchor="middle"'))
    for i, row in enumerate(rows):
        top = TOP + i * pitch
        parts.append(text(LEFT - 8, top + pitch / 2, row[0].target.path, 'text-anchor="end"'))
        for verdict in row:
            lane = names.index(verdict.setup)
            start, end = sorted((place(1), place(verdict.value)))
            y = top + lane * BAR
            parts.append(box(start, y, end - start, BAR - 1, COLOURS[lane]))
            parts.append(text(end + 4, y + BAR - 2, spell(verdict.value), 'font-size="9"'))
    frame = f'width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
    font = 'font-family="sans-serif" font-size="12" fill="#222"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {frame} {font}>', *parts, "</svg>\n"]
    )
