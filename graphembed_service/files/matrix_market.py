"""Matrix Market's coordinate format: a banner, a size line, then an entry a line."""

import re
from dataclasses import dataclass

from graphembed_service.core.context import Context
from graphembed_service.core.errors import DataError
from graphembed_service.files.layout import sample_lines
from graphembed_service.files.rows import Table

BANNER = re.compile(rb"(?:\xef\xbb\xbf)?\s*%%?MatrixMarket([^\r\n]*)", re.IGNORECASE)


@dataclass(frozen=True)
class Matrix:
    table: Table
    entries: int
    square: bool


def find_matrix(data: bytes, context: Context) -> Matrix | None:
    """Describe the matrix, or return None if the text has no banner.

    scipy's reader is not used, as it would add the mirror image of each symmetric entry and
    cannot name the line of a bad weight.
    """
    if not (banner := BANNER.match(data)):
        return None
    kind = banner[1].decode().casefold().split()
    if "coordinate" not in kind or {"complex", "skew-symmetric"}.intersection(kind):
        raise DataError(
            f"line 1 declares a {' '.join(kind)!r}, which is not an edge list. Save it in "
            "coordinate format with real, integer or pattern entries."
        )
    lines = ((number, line) for number, line in sample_lines(data).items() if line[0] != "%")
    number, line = next(lines, (1, ""))
    if not (size := re.fullmatch(r"\s*(\d+)\s+(\d+)\s+(\d+)\s*", line)):
        raise DataError(
            f"line {number} is not Matrix Market's size line. Put the counts of rows, columns "
            "and entries above the first entry."
        )
    if "symmetric" in kind:
        context.note("The matrix is symmetric and lists each edge once: treat it as undirected.")
    rows, columns, entries = map(int, size.groups())
    return Matrix(Table(data, " ", number, 2 if "pattern" in kind else 3), entries, rows == columns)
