"""Refuses work that cannot fit in memory, before it starts."""

import psutil

from graphembed_service.core.errors import ConfigurationError

# Asking the system costs more than solving one of thousands of tiny components.
_ALWAYS_FITS = 100_000_000


def require_memory(needed: float, work: str, remedy: str) -> None:
    """Raise ConfigurationError if `work`, such as "mds on 9 nodes", needs too many bytes."""
    if needed > _ALWAYS_FITS and needed > (memory := psutil.virtual_memory().total):
        raise ConfigurationError(
            f"{work} needs about {needed / 1e9:,.1f} GB, and this machine has "
            f"{memory / 1e9:,.1f} GB. {remedy}"
        )
