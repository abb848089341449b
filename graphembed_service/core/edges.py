"""An edge list as it was read, before it becomes a graph."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class EdgeList:
    """Edge i runs from `keys[sources[i]]` to `keys[targets[i]]`. Keys are distinct, in any order."""

    keys: NDArray[np.generic]
    sources: NDArray[np.integer]
    targets: NDArray[np.integer]
    weights: NDArray[np.float64] | None = None
