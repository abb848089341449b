"""An edge list as it was read, before it becomes a graph."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from graphembed_service.core.arrays import Floats, Integers, Keys


@dataclass(frozen=True)
class EdgeList:
    """Edge i runs from `keys[sources[i]]` to `keys[targets[i]]`. Nodes may be in any order."""

    keys: Keys
    sources: Integers
    targets: Integers
    weights: Floats | None = None
    labels: Keys | None = None
    """Each node's label, if it has one. Keys need only be distinct within a label."""

    def with_labels(self, source_label: str, target_label: str) -> Self:
        """Make the two ends different kinds of node, also where they share a key."""
        (first, sources), (second, targets) = (
            np.unique(ends, return_inverse=True) for ends in (self.sources, self.targets)
        )
        labels = np.repeat(
            np.array([source_label, target_label], object), [len(first), len(second)]
        )
        keys = self.keys[np.append(first, second)]
        return type(self)(keys, sources, targets + len(first), self.weights, labels)
