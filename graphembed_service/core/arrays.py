"""Names for the kinds of array that pass between folders."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Hashes = NDArray[np.uint64]
Learnt = dict[str, NDArray[Any]]
"""What a fit leaves behind for placing new nodes: a few small arrays, by name."""
Keys = NDArray[Any]
