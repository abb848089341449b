"""Times each feature through each interface, on each shape at three sizes, into docs/scale.md.

Name features or shapes to measure only those again: `python -m benchmarks.scale mds tree`.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.scale_interfaces import INTERFACES, interface_rows
from benchmarks.scale_methods import FEATURES, method_row
from benchmarks.shapes import SHAPES

SIZES = [500, 5000, 50_000]
PAGE = Path(__file__).parents[1] / "docs" / "scale.md"
INTRODUCTION = """\
# Every feature at three sizes

`python -m benchmarks.scale` writes this page, on the machine of [the benchmarks](benchmarks.md).
The graphs come from `benchmarks/shapes.py`. A cell has the seconds of one run, and in brackets the
process's peak memory in GB, about 0.3 of which is Python and its libraries.
"""
METHODS = """\
## Methods, from Python

From an edge table to the result, with the defaults, but 2 dimensions for `mds`, 10 for `poincare`
and 8 clusters. The last column has the peer's time over ours at each size. A peer is stopped at
three times ours or two seconds, and then not tried on a larger graph. Quality is not compared
here.
"""
COMMANDS = """\
## Commands and queries

With the default method. A command is timed as a whole process, and `run` is a first run with the
server's index build. A query's cell has the median milliseconds of 100.
"""


def measure(chosen: set[str]) -> Iterator[list[str]]:
    features = chosen - SHAPES.keys() or {*FEATURES, *INTERFACES}
    shapes = [shape for shape in SHAPES if shape in chosen] or list(SHAPES)
    for feature in (each for each in FEATURES if each in features):
        for shape in shapes:
            yield [feature, shape, *method_row(feature, shape, SIZES)]
    if interfaces := [each for each in INTERFACES if each in features]:
        yield from interface_rows(interfaces, shapes, SIZES)


def read_page() -> dict[tuple[str, str], list[str]]:
    lines = PAGE.read_text().splitlines() if PAGE.exists() else []
    rows = (line[2:-2].split(" | ") for line in lines if line.startswith("| "))
    return {(row[0], row[1]): row for row in rows}


def write_page(rows: dict[tuple[str, str], list[str]]) -> None:
    def table(features: list[str], *more: str) -> str:
        titles = ["Feature", "Shape", *(f"{size:,} nodes" for size in SIZES), *more]
        found = [rows.get((feature, shape)) for feature in features for shape in SHAPES]
        lines = [titles, ["---"] * len(titles), *filter(None, found)]
        return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)

    methods = table(list(FEATURES), "Peer", "Its time over ours")
    PAGE.write_text("\n".join([INTRODUCTION, METHODS, methods, COMMANDS, table(INTERFACES)]))


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - {*FEATURES, *INTERFACES, *SHAPES}:
        sys.exit(f"There is no feature or shape {unknown.pop()!r}.")
    for cells in measure(set(sys.argv[1:])):
        print(" | ".join(cells), flush=True)
        write_page(read_page() | {(cells[0], cells[1]): cells})
