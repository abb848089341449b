"""Get the bytes of an input, and refuse those that are not text."""

import gzip
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from graphembed_service.core.errors import ConfigurationError, DataError

OTHER_FORMATS = {".dot", ".gexf", ".gml", ".graphml", ".json", ".jsonl", ".net", ".xml"}
"""Text that could pass for rows of cells, but would give a meaningless graph."""


@contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise DataError(f"{'Standard input' if str(path) == '-' else path}: {error}") from error


def read_contents(path: Path) -> bytes:
    """Return the file's bytes, or standard input's for `-`, with any gzip undone."""
    try:
        data = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    except OSError as error:
        raise ConfigurationError(
            f"Cannot read {path}: {error.strerror}. Check the path."
        ) from error
    if (suffix := Path(path.name.casefold().removesuffix(".gz")).suffix) in OTHER_FORMATS:
        raise DataError(f"{suffix} files are not read. Export it as CSV.")
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        return gzip.decompress(data)
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"the gzip data is damaged ({error}). Fetch it again.") from error


def check_text(data: bytes) -> None:
    try:
        data.decode()
        offset = data.find(b"\0")
    except UnicodeDecodeError as error:
        offset = error.start
    if offset >= 0:
        line = len(data[: offset + 1].splitlines())
        raise DataError(
            f"line {line} is not UTF-8 text (byte 0x{data[offset]:02x}). Save it as "
            "'CSV UTF-8' or as Parquet."
        )
