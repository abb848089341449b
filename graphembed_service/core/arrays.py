"""Names for the kinds of array that pass between folders."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Hashes = NDArray[np.uint64]
Keys = NDArray[Any]
