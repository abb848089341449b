"""An edge list as it was read, before it becomes a graph."""

from dataclasses import dataclass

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
