"""Failures that a user can act on. Each message is one line: the cause, then the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class GraphEmbedError(Exception):
    """The work failed."""

    exit_code = 1


class ConfigurationError(GraphEmbedError, ValueError):
    """The command, the job or a setting is wrong, so trying again cannot help."""

    exit_code = 2


class DataError(GraphEmbedError, ValueError):
    """The graph cannot be embedded as it stands."""


class DatabaseError(GraphEmbedError):
    """Neo4j cannot be reached or started, or refused the work."""


class ConvergenceError(GraphEmbedError):
    """A solver did not reach its tolerance."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known name, or else lists them.

    >>> suggest("product", ["Customer", "Product"])
    "Did you mean 'Product'?"
    """
    by_folded = {choice.casefold(): choice for choice in sorted(known)}
    if near := get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[near[0]]!r}?"
    if not by_folded:
        return "There are none yet."
    return f"Choose from {enumerate_some([repr(choice) for choice in by_folded.values()], 12)}."


def enumerate_some(items: list[str], limit: int = 5) -> str:
    """Join the first few items and count the rest.

    >>> enumerate_some(["a", "b", "c"], limit=2)
    'a, b and 1 more'
    """
    rest = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + rest
