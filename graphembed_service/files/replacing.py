"""Writes a file so that a failure leaves the old one as it was."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import BinaryIO

from graphembed_service.core.errors import ConfigurationError, GraphEmbedError


def check_writable(path: Path) -> None:
    try:
        real = Path(os.path.realpath(path))
        if real.is_dir():
            raise ConfigurationError(f"{path} is a folder. Name a file to write.")
        if not real.parent.is_dir():
            raise ConfigurationError(f"There is no folder {real.parent}. Create it first.")
        for needed in (real.parent, real):
            if needed.exists() and not os.access(needed, os.W_OK):
                raise ConfigurationError(f"{needed} is not writable. Choose another output.")
    except OSError as error:
        raise ConfigurationError(
            f"Cannot write {path}: {error.strerror}. Choose another output."
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    real = path.resolve()  # A link keeps pointing at the output.
    partial = real.with_name(f".graphembed-{token_hex(4)}.partial")
    try:
        with partial.open("xb") as file:
            if real.exists():
                shutil.copymode(real, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(real)
    except OSError as error:
        raise GraphEmbedError(
            f"Cannot write {path}: {error.strerror or error}. Choose another output."
        ) from error
    finally:
        partial.unlink(missing_ok=True)
