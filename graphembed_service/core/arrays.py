"""Names for the kinds of array that pass between folders."""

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
