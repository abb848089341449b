"""Work out from a text's first lines its separator, its header and where its edges start."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from graphembed_service.core.context import Context
from graphembed_service.core.edge_columns import end_names
from graphembed_service.core.errors import DataError
from graphembed_service.files.rows import COMMENT, Table, csv_reader, text_lines

SEPARATORS = "\t;,| "
"""In order of trust: names hold spaces and commas far more often than tabs."""

ALSO_KEYS = [("u", "v"), ("node1", "node2"), ("id1", "id2"), ("start", "end")]
"""Names of columns that people also give to nodes."""

SAMPLE_LINES = 200
TITLE_LINES = 20
NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]*(e[+-]?\d+)?", re.IGNORECASE)

# Ends between spaces, then a tab, a decimal comma or networkx's attributes.
SPACED = re.compile(r"\s*(\d+ +\d+(\s|$)|[^\s,;]+ +[^\s,;]+ +(\{|\d+,\d+\s*$))")


@dataclass(frozen=True)
class Layout:
    table: Table
    names: list[str] | None = None
    """The header, if there is one."""


def find_layout(data: bytes, header: bool | None, asked: Sequence[str], context: Context) -> Layout:
    """`asked` holds the column names that the user gave, which mark a line as the header."""
    sample = sample_lines(data)
    if header is not False and (layout := known_header(data, sample, asked, context)):
        return layout

    separator = _separator(list(sample.values()))
    rows = {number: split(line, separator) for number, line in sample.items()}
    # `#remark` is a comment unless it is as wide as the rows around it.
    widths = {len(row) for row in rows.values() if not row[0].startswith(("#", "%"))}
    rows = {number: row for number, row in rows.items() if not widths or len(row) in widths}
    (number, first), *_ = rows.items()
    below = list(rows.values())[1:]
    if len(filled := [cell for cell in first if cell]) < 2:
        raise DataError(
            f"line {number} has one cell, {''.join(filled)[:40]!r}, but an edge has two ends. "
            "Add the other after a comma, a tab or a space; if it is a title, start it with '# '."
        )
    if header is None:
        header = _is_header(data, number, first, below)
    if header:
        return Layout(Table(data, separator, number, len(first)), first)
    # The first edge may lack a weight that later ones have.
    width = max(len(first), min(3, max(map(len, rows.values()))))
    table = Table(data, separator, number - 1, width)
    return Layout(table, _commented_header(table))


def sample_lines(data: bytes) -> dict[int, str]:
    """Return the first lines that are neither empty nor comments, by line number."""
    lines = (
        (number, line)
        for number, line in enumerate(text_lines(data), 1)
        if line.strip().strip(SEPARATORS + '"')
        and not COMMENT.match(line)
        and not (number == 1 and re.fullmatch(r"sep=.\s*", line))  # Excel's hint
    )
    sample = dict(islice(lines, SAMPLE_LINES))
    if not sample:
        raise DataError("there are no edges or points. Write one a line, such as 'ann,bob'.")
    return sample


def split(line: str, separator: str) -> list[str]:
    # The cut keeps one huge line under the csv module's limit on a cell.
    cells = next(csv_reader(iter([line[:100_000]]), separator, strict=False))
    return [cell.strip() for cell in cells] or [""]


def known_header(
    data: bytes, sample: dict[int, str], asked: Sequence[str], context: Context
) -> Layout | None:
    """Find a line with the usual or the requested names, perhaps below a title."""
    wanted = {name.casefold() for name in asked}
    for position, (number, line) in enumerate(islice(sample.items(), TITLE_LINES)):
        for separator in SEPARATORS:
            names = split(line, separator)
            named = bool(wanted) and wanted <= {name.casefold() for name in names}
            if len(names) < 2 or not (named or end_names(names)):
                continue
            rows = [split(text, separator) for text in sample.values()]
            above, below = rows[:position], rows[position + 1 :]
            if separator == " " and below and len(below[0]) != len(names):
                continue  # A sentence, such as "Flights from Oslo to Rome".
            if not named and end_names(names) in ALSO_KEYS and _recurs(names, above + below):
                continue
            if any(sum(map(bool, row)) == sum(map(bool, names)) for row in above):
                raise DataError(
                    f"line {number} looks like a header, but lines above it look like edges. "
                    "Move it to the top, or pass --no-header if it is an edge."
                )
            if above:
                context.note(f"Skipped the text above the header on line {number}.")
            return Layout(Table(data, separator, number, len(names)), names)
    return None


def _separator(lines: list[str]) -> str:
    lines = [line for line in lines if not line.startswith(("#", "%"))] or lines
    if all(SPACED.match(line) for line in lines[1:] or lines):
        return " "
    counts = {
        separator: sum(sum(map(bool, split(line, separator))) > 1 for line in lines)
        for separator in SEPARATORS.strip(" ")
    }
    best = max(counts, key=counts.__getitem__)
    return best if 2 * counts[best] >= len(lines) else " "


def _is_header(data: bytes, number: int, first: list[str], below: list[list[str]]) -> bool:
    """Judge a first row that has none of the usual names."""
    if not below or any(map(NUMBER.fullmatch, first)) or _recurs(first, below):
        return False
    for name, *cells in zip(first, *below, strict=False):
        if name and all(map(NUMBER.fullmatch, cells)):
            return True
    # A column's name occurs once, while a node usually has more edges further down.
    for key in filter(None, first[:2]):
        cell = re.escape(key.encode())
        found = re.finditer(rb'%b(?![^\s,;|"])(?<![^\s,;|"]%b)' % (cell, cell), data)
        if len(list(islice(found, 2))) == 2:
            return False
    raise DataError(
        f"line {number} ({', '.join(map(repr, first[:3]))}) could be a header or an edge. "
        "Pass --header or --no-header."
    )


def _recurs(row: list[str], others: list[list[str]]) -> bool:
    """Say whether one of the row's first two cells is a key in a different row."""
    keys = set(row[:2]) - {""}
    return any(keys.intersection(other[:2]) for other in others if other != row)


def _commented_header(table: Table) -> list[str] | None:
    """Return the names in a comment just above the edges, as SNAP and numpy write them."""
    for line in islice(text_lines(table.data), max(table.skip - 1, 0), table.skip):
        names = split(line.lstrip("#% \t"), table.separator)
        if len(names) == table.width and end_names(names):
            return names
    return None
