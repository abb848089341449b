"""Read a table with a row of numbers for each point."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice, takewhile
from pathlib import Path

import numpy as np

from graphembed_service.core.arrays import Floats
from graphembed_service.core.context import Context
from graphembed_service.core.edge_columns import find_column
from graphembed_service.core.errors import DataError, enumerate_some
from graphembed_service.core.keys import as_keys
from graphembed_service.core.points import Points
from graphembed_service.files.contents import check_text, naming_errors, read_contents
from graphembed_service.files.layout import NUMBER, SEPARATORS, sample_lines, split
from graphembed_service.files.numbers import parse_numbers
from graphembed_service.files.rows import Column, Table

_KEY_NAMES = re.compile(r"node|key|name|id|index|.*[_ :]id", re.IGNORECASE)
# Such a column is an answer that is already known, and would leak into the result.
_ANSWER_NAMES = re.compile(r"labels?|class|cluster|target|group", re.IGNORECASE)


def read_points(
    path: Path,
    context: Context,
    *,
    key: str | None = None,
    columns: Sequence[str] = (),
    header: bool | None = None,
) -> Points:
    """Read delimited text. `key` and `columns` are names, or numbers from 1.

    With no key column, a point's key is its row's number, from 0.
    """
    with naming_errors(path):
        data = read_contents(path)
        check_text(data)
        table, names = _find_table(data, header, context)
        cells = table.columns(list(range(table.width)), context)
        if not len(cells[0].codes):
            raise DataError("there are no points below the header. Write one a line.")
        key_at, chosen = _choose(names, cells, key, columns, context)
        keys = None if key_at is None else as_keys(cells[key_at].values)[cells[key_at].codes]
        if keys is not None and (blank := keys == "").any():
            raise DataError(f"{table.locate(int(blank.argmax()))} has no key. Fill it in.")
        remedy = "Correct it, or choose the columns with --columns"
        numbers = {
            f"column {at + 1}": parse_numbers(
                cells[at], table.separator, table.locate, f"{names[at]} value", remedy
            )
            for at in chosen
        }
        if keys is not None and _ends_in_totals(keys[-1], list(numbers.values())):
            context.note(f"Left out the row {keys[-1]!r}, which holds the sums of the others.")
            keys, numbers = keys[:-1], {name: column[:-1] for name, column in numbers.items()}
        return Points.from_properties(numbers, keys)


def _ends_in_totals(last_key: str, columns: list[Floats]) -> bool:
    """A spreadsheet's row of totals would pass for a far outlier."""
    is_named = bool(re.search(r"\b(totals?|sum)\b", last_key, re.IGNORECASE))
    return is_named and all(np.isclose(each[:-1].sum(), each[-1], rtol=1e-3) for each in columns)


def _find_table(data: bytes, header: bool | None, context: Context) -> tuple[Table, list[str]]:
    sample = sample_lines(data)

    def regularity(separator: str) -> int:
        widths = Counter(len(split(line, separator)) for line in sample.values())
        return max((count for width, count in widths.items() if width > 1), default=0)

    separator = max(SEPARATORS, key=regularity)
    rows = {number: split(line, separator) for number, line in sample.items()}
    # Above the points stand perhaps a title, and then perhaps a header: lines with no number.
    above = list(takewhile(lambda number: not _count_numbers(rows[number]), rows))
    first = next(islice(rows, len(above), None), None)
    if first is None:
        raise DataError("there are no numbers. Write a point a line, such as '1.5,2'.")
    width = len(rows[first])
    if header and not above:
        return Table(data, separator, first, width), rows[first]
    if header is False or not above:
        _refuse_numbered_header(rows, header)
        return Table(data, separator, 0, width), [f"column {at + 1}" for at in range(width)]
    names = rows[above[-1]]
    if sum(map(bool, names)) < sum(map(bool, rows[first])) - (names[0] == ""):
        raise DataError(
            f"line {above[-1]} has fewer cells than the points below it. If it is a header, name "
            "each column; if it is a title, start it with '# '."
        )
    if len(above) > 1:
        context.note(f"Skipped the text above the header on line {above[-1]}.")
    return Table(data, separator, above[-1], len(names)), names


def _count_numbers(cells: Sequence[str]) -> int:
    return sum(bool(NUMBER.fullmatch(cell)) for cell in cells)


def _refuse_numbered_header(rows: dict[int, list[str]], header: bool | None) -> None:
    """pandas names the columns of an array 0, 1, 2 and so on."""
    (number, first), *below = rows.items()
    counted = [cell for cell in first if cell] == list(map(str, range(sum(map(bool, first)))))
    if header is None and counted and any(not row[-1].isdecimal() for _, row in below):
        raise DataError(
            f"line {number} could be a header or a point. Pass --header or --no-header."
        )


def _choose(
    names: list[str], cells: list[Column], key: str | None, asked: Sequence[str], context: Context
) -> tuple[int | None, list[int]]:
    """Return the positions of the key, if there is one, and of the coordinates."""
    filled = [at for at, column in enumerate(cells) if any(column.values)]
    texts = [at for at in filled if not any(map(NUMBER.fullmatch, cells[at].values))]
    named = [at for at in filled if _KEY_NAMES.fullmatch(names[at]) or (not at and not names[at])]
    chosen = [find_column(name, names, "--columns") for name in asked]
    key_at = find_column(key, names, "--key") if key else None
    if not key:
        distinct = (at for at in named + texts if len(cells[at].values) == len(cells[at].codes))
        key_at = next((at for at in distinct if at not in chosen), None)
    if not asked:
        chosen = [at for at in filled if at not in (key_at, *texts, *named)]
        chosen = [at for at in chosen if not _ANSWER_NAMES.fullmatch(names[at])]
        if ignored := [repr(names[at]) for at in filled if at not in (key_at, *chosen)]:
            context.note(f"Ignored columns: {enumerate_some(ignored)}. --columns chooses others.")
    if not chosen:
        raise DataError("no column holds coordinates. Name some with --columns.")
    return key_at, chosen
