"""What a clustering method returns."""

from dataclasses import dataclass
from enum import StrEnum

from graphembed_service.core.arrays import Floats, Integers


class Clarity(StrEnum):
    """How well the eigenvalues support a count of clusters."""

    CLEAR = "clear"
    WEAK = "weak"
    NONE = "none"


@dataclass(frozen=True)
class Gap:
    """The step from the last eigenvalue that has a cluster to the first that has none."""

    before: float
    after: float
    clarity: Clarity

    def __str__(self) -> str:
        word = "no" if self.clarity is Clarity.NONE else f"a {self.clarity}"
        return f"{word} gap, from {self.before:.4g} to {self.after:.4g}"


@dataclass(frozen=True)
class Clustering:
    ids: Integers
    """An id for every node of the input, in its order. Clusters count from 0, largest first."""
    count: int
    """The number of clusters. Each id from here up is a tiny component of a graph."""
    eigenvalues: Floats
    """Those that the count is judged by: a Laplacian's, rising, or a point kernel's, falling."""
    gap: Gap | None
    """None if no eigenvalue follows the count's, or none was needed."""
    loss: float
    stopped: str
    width: float | None = None
    """The kernel's width, given or chosen, where it has a single one."""
