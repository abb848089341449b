"""Read an edge list from the files that people have."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from graphembed_service.core.context import Context
from graphembed_service.core.edge_columns import choose_columns, end_names
from graphembed_service.core.edges import EdgeList
from graphembed_service.core.errors import DataError, enumerate_some
from graphembed_service.files.contents import check_text, naming_errors, read_contents
from graphembed_service.files.layout import find_layout
from graphembed_service.files.matrix_market import find_matrix
from graphembed_service.files.numbers import parse_numbers
from graphembed_service.files.rows import Column, from_arrow

NO_EDGES = "there are no edges below the header. Write one a line, such as 'ann,bob'."


def read_edge_list(
    path: Path,
    context: Context,
    *,
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    header: bool | None = None,
) -> EdgeList:
    """Read delimited text, Matrix Market or Parquet, gzipped or not; `-` is standard input.

    `source`, `target` and `weight` are a column's name or its number from 1, and
    `weight="none"` ignores weights. `header=None` tells from the file. Keys stay text.
    """
    reader = _Reader(context, source, target, weight)
    with naming_errors(path):
        data = read_contents(path)
        if data.startswith(b"PAR1") and b"\0" in data:
            return reader.parquet(data)
        check_text(data)
        return reader.matrix(data) or reader.delimited(data, header)


@dataclass(frozen=True)
class _Reader:
    context: Context
    source: str | None
    target: str | None
    weight: str | None

    def delimited(self, data: bytes, header: bool | None) -> EdgeList:
        asked = [
            choice
            for choice in (self.source, self.target, self.weight)
            if choice and not choice.isdecimal() and choice.casefold() != "none"
        ]
        layout = find_layout(data, header, asked, self.context)
        table = layout.table
        names = layout.names or [str(number + 1) for number in range(table.width)]
        indices = self._choose(names)
        columns = table.columns(indices, self.context)
        ends = [names[index] for index in indices[:2]]
        if layout.names:
            _refuse_repeated_header(columns, ends, table.locate)
        elif len(indices) == 3 and self.weight is None and any(columns[2].values):
            self.context.note("Read column 3 as weights; --weight none ignores it.")
        if marked := [key for key in columns[0].values if key.startswith(("#", "%"))]:
            self.context.note(f"Read {marked[0]!r} as a key; a comment has a space after its mark.")
        # KONECT numbers each side of a bipartite graph from 1.
        sides = ["left", "right"] if re.match(rb"\W*% bip\b", data) else _id_spaces(ends)
        return self._edges(columns, sides, table.separator, table.locate)

    def matrix(self, data: bytes) -> EdgeList | None:
        if not (matrix := find_matrix(data, self.context)):
            return None
        table = matrix.table
        columns = table.columns(self._choose(["1", "2", "3"][: table.width]), self.context)
        if (found := len(columns[0].codes)) != matrix.entries:
            raise DataError(
                f"line {table.skip} promises {matrix.entries:,} entries, but {found:,} follow. "
                "Fetch the file again, or correct that line."
            )
        return self._edges(columns, None if matrix.square else ["row", "column"], " ", table.locate)

    def parquet(self, data: bytes) -> EdgeList:
        import pyarrow as pa
        from pyarrow import parquet

        try:
            file = parquet.ParquetFile(pa.BufferReader(data))
            # pandas stores the row labels of a filtered table as one more column.
            names = [name for name in file.schema_arrow.names if not name.startswith("__index_")]
            chosen = [names[index] for index in self._choose(names)]
            table = file.read(chosen)
            if not table.num_rows:
                raise DataError("the table has no rows. Export the edges again.")
            columns = [from_arrow(table[name].cast(pa.large_string())) for name in chosen]
        except (pa.ArrowException, OSError, KeyError) as error:
            raise DataError(
                f"the Parquet data cannot be read ({' '.join(str(error).split())}). Export it "
                "again, with columns of text or numbers."
            ) from error
        return self._edges(columns, _id_spaces(chosen[:2]), ",", lambda row: f"row {row + 1}")

    def _choose(self, names: list[str]) -> list[int]:
        """Return the positions of the ends and of any weight, and note what was guessed."""
        chosen = choose_columns(names, source=self.source, target=self.target, weight=self.weight)
        indices = [index for index in chosen if index is not None]
        source, target = names[indices[0]], names[indices[1]]
        if not (end_names([source, target]) or source.isdigit() or (self.source and self.target)):
            self.context.note(
                f"Read {source!r} as the source and {target!r} as the target; "
                "a key in both columns is one node."
            )
        if ignored := [repr(name) for i, name in enumerate(names) if name and i not in indices]:
            hint = " --weight names a column of weights." * (len(indices) == 2 and not self.weight)
            self.context.note(f"Ignored columns: {enumerate_some(ignored)}.{hint}")
        return indices

    def _edges(
        self,
        columns: list[Column],
        sides: list[str] | None,
        separator: str,
        locate: Callable[[int], str],
    ) -> EdgeList:
        """`sides` names the two ends if the file says that they are different kinds of node."""
        ends = columns[:2]
        if not len(ends[0].codes):
            raise DataError(NO_EDGES)
        for role, (values, codes) in zip(("source", "target"), ends, strict=True):
            if "" in values:
                place = locate(int(np.argmax(codes == values.index(""))))
                raise DataError(f"{place} has no {role}. Fill it in, or remove the row.")
        if sides and not set(ends[0].values).isdisjoint(ends[1].values):
            ends = [
                Column([f"{side}:{key}" for key in values], codes)
                for side, (values, codes) in zip(sides, ends, strict=True)
            ]
            self.context.note(
                "The two ends are different kinds of node but share keys, so keys start with "
                f"'{sides[0]}:' or '{sides[1]}:'."
            )
        keys: dict[str, int] = {}
        sources, targets = (
            np.array([keys.setdefault(key, len(keys)) for key in values], dtype=np.int32)[codes]
            for values, codes in ends
        )
        # A tool that held one column as floats has turned 7 into 7.0 there.
        if twin := next((key for key in keys if key.endswith(".0") and key[:-2] in keys), None):
            self.context.note(f"Keys are text, so {twin[:-2]!r} and {twin!r} are two nodes.")
        weights = None
        if len(columns) == 3 and any(columns[2].values):
            values, codes = columns[2]
            filled = Column([value or "1" for value in values], codes)
            remedy = "Correct it, choose another column with --weight, or pass --weight none"
            weights = parse_numbers(filled, separator, locate, "weight", remedy)
            if empty := np.array([not value for value in values])[codes].sum():
                self.context.note(f"Edges with an empty weight, counted as 1: {empty:,}.")
        return EdgeList(np.array(list(keys), dtype=object), sources, targets, weights)


def _id_spaces(ends: list[str]) -> list[str] | None:
    """Return the two ID spaces of a neo4j-admin header, if they differ."""
    spaces = [match[1] for name in ends if (match := re.search(r"_ID\((.+)\)", name, re.I))]
    return spaces if len(set(spaces)) == 2 else None


def _refuse_repeated_header(
    columns: list[Column], ends: list[str], locate: Callable[[int], str]
) -> None:
    """Files that were joined end to end keep their headers, which would pass for edges."""
    pairs = list(zip(ends, columns, strict=False))
    if all(name and name in column.values for name, column in pairs):
        source, target = (codes == values.index(name) for name, (values, codes) in pairs)
        if len(rows := np.flatnonzero(source & target)):
            raise DataError(
                f"{locate(int(rows[0]))} repeats the header. Remove it, or pass --no-header "
                "if both are edges."
            )
