"""What a method says of itself, and what it returns."""

from dataclasses import dataclass
from enum import StrEnum

from graphembed_service.core.arrays import Floats
from graphembed_service.core.graph import Graph

MOST_DIMENSIONS = 4096
"""The longest vector that Neo4j indexes."""

OFFSET_AXES = 24
"""Small components lie out along this many of the last axes. Spread over all, thousands give an
HNSW index nothing to steer by, and it misses a sixth of their own members."""

CLEARANCE = 3
"""A node is nearer to all of its own than to any stranger if two components' centres are this many
of the larger radius apart, and one of the smaller."""


class Geometry(StrEnum):
    """How vectors are compared. It picks the placement of components, the index and the query."""

    COSINE = "cosine"
    EUCLIDEAN = "euclidean"
    INNER_PRODUCT = "inner-product"
    HYPERBOLIC = "hyperbolic"
    """The Poincaré ball. Its points crowd near the rim, so they are kept as float64."""

    @property
    def is_indexed_by_distance(self) -> bool:
        """Neo4j indexes by Euclidean distance or by cosine, and by nothing else."""
        return self in {Geometry.EUCLIDEAN, Geometry.HYPERBOLIC}


@dataclass(frozen=True)
class Theory:
    """A method as an encoder and decoder: vectors whose decoding is near the similarity."""

    similarity: str
    decoder: str
    loss: str


@dataclass(frozen=True)
class Fit:
    """A solver's answer: a row for each node, and at most the configured number of columns."""

    vectors: Floats
    loss: float | None
    stopped: str
    """Why the solver stopped, in a few words."""
    halves: bool = False
    """Each row is a source half and then a target half, each `dimensions // 2` long when whole.
    The edge from i to j is decoded as the inner product of i's source and j's target."""
    blocks: tuple[slice, ...] = ()
    """Runs of a half's columns that the largest component keeps apart, if it has such."""


@dataclass(frozen=True)
class Embedding:
    """A finite, non-zero vector for each node of `graph`, which holds the nodes with an edge."""

    graph: Graph
    vectors: Floats
    geometry: Geometry
    loss: float | None
    stopped: str
    halves: bool
    blocks: tuple[slice, ...] = ()
    feature_scales: tuple[Floats, ...] = ()
    """How each joined feature was scaled."""
