"""A lock between processes, which the system frees if its holder dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from graphembed_service.core.context import Context


@contextmanager
def exclusive(path: Path, context: Context) -> Iterator[None]:
    """Hold the lock at `path`. The wait reports progress, so that a listener can cancel it."""
    # filelock brings in asyncio, which commands that never lock should not pay for.
    from filelock import FileLock, Timeout

    lock = FileLock(path)
    while True:
        try:
            lock.acquire(timeout=0.25)
            break
        except Timeout:
            context.progress(0)
    try:
        yield
    finally:
        lock.release()
