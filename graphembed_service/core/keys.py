"""Orders and hashes node keys of any type, the same way on every run."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from graphembed_service.core.arrays import Hashes, Integers, Keys


def as_keys(values: Iterable[Any]) -> Keys:
    """Return a flat array of the values as they are; numpy would unpack tuples and merge types."""
    return np.fromiter(values, dtype=object)


def key_order(keys: Keys, labels: Keys | None = None) -> Integers:
    """Return the positions that sort nodes by label, then by key.

    >>> key_order(as_keys([10, "a", 9, (1, 2)])).tolist()
    [2, 0, 1, 3]
    """
    kind = pd.api.types.infer_dtype(keys, skipna=False)
    if (numbers := _as_int64(keys, kind)) is not None:
        order = np.argsort(numbers)
    else:
        ranks = keys.tolist() if kind == "string" else [_rank(key) for key in keys]
        order = np.array(sorted(range(len(keys)), key=ranks.__getitem__), np.int64)
    if labels is None:
        return order
    return order[np.argsort(pd.factorize(labels, sort=True)[0][order], kind="stable")]


def hash_keys(keys: Keys, labels: Keys | None = None) -> Hashes:
    """Hash each node by its label and key alone."""
    texts = keys if pd.api.types.infer_dtype(keys, skipna=False) == "string" else None
    if texts is None:
        # An integer hashes as its digits, so that a file and a database give it the same start.
        texts = as_keys(map(str, keys.tolist()))
    hashes = pd.util.hash_array(texts.astype(object), categorize=False)
    if labels is not None:
        hashes = hashes ^ pd.util.hash_array(labels) * np.uint64(3)
    # Only 7 beside "7" collides in practice; the sort order tells them apart.
    while (repeats := pd.Index(hashes).duplicated()).any():
        hashes[repeats] = pd.util.hash_array(hashes[repeats] + np.uint64(1))
    return hashes


def describe_node(key: Any, label: str | None = None) -> str:
    """Name a node for a message.

    >>> describe_node("007", "Agent")
    "Agent '007'"
    """
    key = key.item() if isinstance(key, np.generic) else key
    return f"{label} {key!r}" if label else repr(key)


def describe_row(keys: Keys, labels: Keys | None, row: int) -> str:
    return describe_node(keys[row], None if labels is None else labels[row])


def _as_int64(keys: Keys, kind: str) -> Integers | None:
    try:
        return keys.astype(np.int64) if kind == "integer" else None
    except OverflowError:
        return None


def _rank(key: Any) -> tuple[int, Any]:
    if isinstance(key, int | float | np.number):
        return 0, key
    if isinstance(key, str):
        return 1, key
    if isinstance(key, tuple):
        return 2, tuple(map(_rank, key))
    return 3, repr(key)
