"""The kinds of array that pass between folders, and two ways to take rows of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Integers = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]
type Hashes = NDArray[np.uint64]
type Learnt = dict[str, NDArray[Any]]
"""What a fit leaves behind for placing new nodes: a few small arrays, by name."""
type Keys = NDArray[Any]


def slices(length: int, step: int) -> list[slice]:
    """Cut `range(length)` into runs of `step`."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def spaced(length: int, most: int) -> slice:
    """Pick at most this many rows, at even steps.

    >>> list(range(10))[spaced(10, 4)]
    [0, 3, 6, 9]
    """
    return slice(None, None, max(1, -(-length // most)))
