"""Puts a run's figures in pages: publish.py RESULTS PAGE...

Each part goes between the lines <!-- begin NAME --> and <!-- end NAME -->, if a page has them.
"""

import sys
from pathlib import Path

import report
from results import Results


def publish(results: Results, page: Path) -> None:
    parts = {
        "method": report.method(results),
        "figures": report.format_figures(results),
        "headlines": report.format_headlines(results),
    }
    text = page.read_text()
    for name, part in parts.items():
        begin, end = (f"<!-- {edge} {name} -->\n" for edge in ("begin", "end"))
        if begin not in text:
            continue
        head, tail = text[: text.index(begin)], text[text.index(end) :]
        text = f"{head}{begin}\n{part}\n\n{tail}"
    page.write_text(text)


if __name__ == "__main__":
    for argument in sys.argv[2:]:
        publish(Results.load(Path(sys.argv[1])), Path(argument))
