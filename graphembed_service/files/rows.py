"""Split delimited text into rows, and gather the columns of an edge list."""

import csv
import io
import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphembed_service.core.context import Context
from graphembed_service.core.errors import DataError

COMMENT = re.compile(r"\s*([#%]+(\s|$)|%%)")
"""A mark with no space after it may start a key, such as `#python`."""

ARROW_BYTES = 500_000
"""A smaller file is read in less time than it takes to import Arrow."""


class Column(NamedTuple):
    """Row i holds `values[codes[i]]`, so that a repeated value is cleaned only once."""

    values: list[str]
    codes: NDArray[np.int32]


def text_lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", newline="")


def csv_reader(lines: Iterator[str], separator: str, *, strict: bool = True) -> Any:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


@dataclass(frozen=True)
class Table:
    """UTF-8 text whose rows, of `width` cells, follow the first `skip` lines."""

    data: bytes
    separator: str
    skip: int
    width: int

    def columns(self, indices: list[int], context: Context) -> list[Column]:
        """Return the source, the target and, if there is a third index, the weight."""
        if len(self.data) > ARROW_BYTES and (columns := self._regular_columns(indices)):
            return columns
        seen: list[dict[str, int]] = [{} for _ in indices]
        codes = [array("i") for _ in indices]
        gathered = list(zip(indices, seen, codes, strict=True))
        for _, cells in self._rows(context):
            for index, known, column in gathered:
                column.append(known.setdefault(cells[index], len(known)))
        return [
            Column([value.strip() for value in known], np.asarray(column, dtype=np.int32))
            for _, known, column in gathered
        ]

    def locate(self, row: int) -> str:
        """Name a row's line. Only an error needs one, so it reads the text again."""
        line, _ = next(islice(self._rows(Context()), row, None))
        return f"line {line}"

    def _rows(self, context: Context) -> Iterator[tuple[int, list[str]]]:
        """Yield each row's first line and its cells, leaving out empty rows and comments."""
        comments = []

        def lines() -> Iterator[str]:
            for number, text in islice(enumerate(text_lines(self.data), 1), self.skip, None):
                # Only the first line of a row can be a comment; others are inside quotes.
                if number == line and COMMENT.match(text):
                    comments.append(number)
                    yield ""
                else:
                    yield text

        reader = csv_reader(lines(), self.separator)
        line = self.skip + 1
        try:
            for cells in reader:
                if len(cells) != self.width and cells and cells[0].startswith(("#", "%")):
                    comments.append(line)
                elif "".join(cells).strip():
                    yield line, cells if len(cells) == self.width else self._fit(cells, line)
                line = self.skip + reader.line_num + 1
        except csv.Error as error:
            raise DataError(
                f"line {line} has a stray quote or an overlong cell ({error}). Put quotes "
                "around a whole cell, and double those inside it."
            ) from error
        if comments:
            context.note(
                f"Skipped comments among the edges: {len(comments):,}, from line {comments[0]}."
            )

    def _fit(self, cells: list[str], line: int) -> list[str]:
        if "".join(cells[self.width :]).strip():
            raise DataError(
                f"line {line} has {len(cells)} cells, but the table has {self.width} columns. "
                f"Remove the extra ones, or put quotes around a value with {self.separator!r}."
            )
        return cells + [""] * (self.width - len(cells))

    def _regular_columns(self, indices: list[int]) -> list[Column] | None:
        """Let Arrow read text that has no quotes, comments, empty cells or uneven rows."""
        import pyarrow as pa
        from pyarrow import csv as arrow_csv

        start = sum(map(len, islice(_byte_lines(self.data), self.skip)))
        marks = [b'"', b"#", b"%", b"\t"] if self.separator == " " else [b'"', b"#", b"%"]
        if any(self.data.find(mark, start) >= 0 for mark in marks):
            return None
        names = [str(index) for index in range(self.width)]
        wanted = [names[index] for index in indices]
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(pa.py_buffer(self.data).slice(start)),
                arrow_csv.ReadOptions(column_names=names),
                arrow_csv.ParseOptions(delimiter=self.separator),
                arrow_csv.ConvertOptions(
                    # Between spaces an empty cell shifts the rest, so all must be seen.
                    include_columns=names if self.separator == " " else wanted,
                    column_types=dict.fromkeys(names, pa.string()),
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = {name: from_arrow(table[name]) for name in table.column_names}
        del table
        pa.default_memory_pool().release_unused()  # Arrow would keep it, and numpy cannot use it.
        if not all(all(column.values) for column in columns.values()):
            return None
        return [columns[name] for name in wanted]


def from_arrow(strings: Any) -> Column:
    """Convert a chunked Arrow array of text. A null becomes an empty cell."""
    encoded = strings.dictionary_encode(null_encoding="encode").combine_chunks()
    values = [(value or "").strip() for value in encoded.dictionary.to_pylist()]
    # Arrow's own to_numpy imports pandas, which takes longer than reading most files.
    return Column(values, np.from_dlpack(encoded.indices).astype(np.int32))


def _byte_lines(data: bytes) -> Iterator[bytes]:
    return (line[0] for line in re.finditer(rb"[^\r\n]*(?:\r\n?|\n)", data))
