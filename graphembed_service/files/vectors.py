"""Write a key and a vector or cluster id for each node, as CSV, Parquet, npz or word2vec text."""

import gzip
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import orjson
from numpy.typing import NDArray

from graphembed_service.core.arrays import slices
from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError, DataError
from graphembed_service.core.tables import value_names
from graphembed_service.files.replacing import check_writable, replacing

type Values = NDArray[np.floating] | NDArray[np.integer]
"""A row for each node, or its cluster id."""

WORD2VEC = (".vec", ".emb", ".w2v", ".txt")
SUFFIXES = (".csv", ".csv.gz", ".tsv", ".tsv.gz", ".parquet", ".npz", *WORD2VEC)
BLOCK_VALUES = 100_000

# Apostrophes in front count too, so that two keys never come out the same.
FORMULA_START = re.compile(r"['\s]*([=+@-].*)", re.DOTALL)
# After the sign: a name or handle, a telephone number, or a number with an exponent.
HARMLESS = re.compile(r"[+@-]([\w .@-]*|[\d ()./-]+|[\d.]+[eE]\+\d+)")
NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def check_output(path: Path) -> None:
    """Refuse a path that cannot be written, before any time is spent on computing."""
    if str(path) == "-":
        return
    _suffix(path)
    check_writable(path)


def write_vectors(
    path: Path,
    keys: NDArray[np.generic],
    vectors: Values,
    context: Context | None = None,
) -> None:
    """Write in the format that the suffix names, or as CSV to standard output for `-`.

    An existing file is replaced only once the new one is complete.
    """
    check_output(path)
    context = context or Context()
    if str(path) == "-":
        sys.stdout.flush()
        sys.stdout.buffer.writelines(_text_blocks(keys, vectors, ",", context))
        sys.stdout.buffer.flush()
        return
    with replacing(path) as file:
        _write(file, _suffix(path), keys, vectors, context)


def as_spreadsheet_text(key: str) -> str:
    """Put an apostrophe before a key that a spreadsheet would run as a formula.

    >>> [as_spreadsheet_text(key) for key in ["=1+1", "@SUM(A1)", "-5", "@alice"]]
    ["'=1+1", "'@SUM(A1)", '-5', '@alice']
    """
    start = FORMULA_START.match(key)
    return f"'{key}" if start and not HARMLESS.fullmatch(start[1]) else key


def _suffix(path: Path) -> str:
    for suffix in SUFFIXES:
        if path.name.casefold().endswith(suffix):
            return suffix
    raise ConfigurationError(
        f"Cannot tell a format from the name {path}. End it in one of {', '.join(SUFFIXES)}."
    )


def _write(
    file: BinaryIO,
    suffix: str,
    keys: NDArray[np.generic],
    vectors: Values,
    context: Context,
) -> None:
    if suffix == ".npz":
        # An array of objects would be pickled.
        named: dict[str, Any] = {"cluster" if vectors.ndim == 1 else "vectors": vectors}
        np.savez(file, node=keys.astype(str) if keys.dtype == object else keys, **named)
    elif suffix == ".parquet":
        import pyarrow as pa
        from pyarrow import parquet

        nodes = pa.array(list(map(str, keys)), pa.string()) if keys.dtype == object else keys
        table = pa.table(
            [nodes, *vectors.reshape(len(keys), -1).T], names=["node", *value_names(vectors)]
        )
        # Coordinates hardly ever repeat, so looking for repeats only costs time.
        parquet.write_table(table, file, use_dictionary=False)
    elif suffix in WORD2VEC:
        file.write(b"%d %d\n" % (len(keys), vectors[0].size))
        file.writelines(_text_rows(_words(keys, context), vectors, b" ", context))
    else:
        blocks = _text_blocks(keys, vectors, "\t" if ".tsv" in suffix else ",", context)
        if suffix.endswith(".gz"):
            # Digits compress little better at higher levels, which take several times as long.
            with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as packed:
                packed.writelines(blocks)
        else:
            file.writelines(blocks)


def _text_blocks(
    keys: NDArray[np.generic], vectors: Values, separator: str, context: Context
) -> Iterator[bytes]:
    yield (separator.join(["node", *value_names(vectors)]) + "\n").encode()
    yield from _text_rows(_key_cells(keys, context), vectors, separator.encode(), context)


def _text_rows(
    cells: list[bytes], vectors: Values, gap: bytes, context: Context
) -> Iterator[bytes]:
    vectors = vectors[:, None] if vectors.ndim == 1 else vectors
    for run in slices(len(vectors), max(1, BLOCK_VALUES // vectors.shape[1])):
        block = np.ascontiguousarray(vectors[run])
        if not np.isfinite(block).all():
            raise DataError("A vector is not finite, so it cannot be written as text.")
        # JSON's [[1.5,2.0],[0.1,3.0]] is CSV but for the brackets, and orjson writes the
        # shortest digits that read back exactly, many times faster than numpy or pandas.
        text = orjson.dumps(block, option=orjson.OPT_SERIALIZE_NUMPY)
        rows = text[2:-2].split(b"],[")
        yield b"".join(
            b"%b%b%b\n" % (cell, gap, row if gap == b"," else row.replace(b",", gap))
            for cell, row in zip(cells[run], rows, strict=True)
        )
        context.progress(run.stop, len(vectors))


def _key_cells(keys: NDArray[np.generic], context: Context) -> list[bytes]:
    cells = []
    changed = []
    for key in map(str, keys):
        cell = as_spreadsheet_text(key)
        if cell != key:
            changed.append(key)
        if NEEDS_QUOTES.search(cell):
            cell = '"' + cell.replace('"', '""') + '"'
        cells.append(cell.encode())
    if changed:
        context.note(
            f"Put an apostrophe before keys that a spreadsheet would run, such as {changed[0]!r} "
            f"({len(changed):,} in all). Parquet and npz keep them unchanged."
        )
    return cells


def _words(keys: NDArray[np.generic], context: Context) -> list[bytes]:
    """word2vec's format has no quotes, so a key cannot hold a space."""
    words: dict[str, str] = {}
    for key in map(str, keys):
        word = re.sub(r"\s", "_", key)
        if word in words:
            raise DataError(
                f"In word2vec text, {words[word]!r} and {key!r} would be one word. Write CSV or "
                "Parquet."
            )
        words[word] = key
    if changed := [key for word, key in words.items() if word != key]:
        context.note(
            f"Wrote _ for each space in keys such as {changed[0]!r} ({len(changed):,} in all)."
        )
    return [word.encode() for word in words]
