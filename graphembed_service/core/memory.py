"""Refuses work that cannot fit in memory, before it starts."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import psutil

from graphembed_service.core.errors import ConfigurationError

# Asking the system costs more than solving one of thousands of tiny components.
_ALWAYS_FITS = 100_000_000
_limit: ContextVar[int | None] = ContextVar("memory_limit", default=None)


def machine_memory() -> int:
    """Return the bytes of the machine, or of the container if that has fewer."""
    total: int = psutil.virtual_memory().total
    with suppress(OSError, ValueError):
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total


@contextmanager
def memory_limit(limit: int | None) -> Iterator[None]:
    """Within this, work is held against a job's limit in place of the machine's memory."""
    token = _limit.set(limit)
    try:
        yield
    finally:
        _limit.reset(token)


def require_memory(needed: float, work: str, remedy: str) -> None:
    """Raise ConfigurationError if `work`, such as "mds on 9 nodes", needs too many bytes."""
    limit = _limit.get()
    if needed > _ALWAYS_FITS and needed > (memory := limit or machine_memory()):
        bound = "the job's memory_limit is" if limit else "this machine has"
        raise ConfigurationError(
            f"{work} needs about {needed / 1e9:,.1f} GB, and {bound} {memory / 1e9:,.1f} GB. "
            f"{remedy}"
        )
