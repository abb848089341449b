"""The similarities that a user can choose from. None is ever stored as a large dense matrix."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats
from graphembed_service.core.context import Context
from graphembed_service.core.graph import Graph
from graphembed_service.methods.base import EmbeddingMethod
from graphembed_service.numerics.closeness import closeness
from graphembed_service.numerics.jaccard import exact_jaccard, sampled_jaccard
from graphembed_service.numerics.lanczos import Lanczos
from graphembed_service.numerics.linear_map import LinearMap, SparseMap, polynomial, symmetric_map
from graphembed_service.numerics.low_rank import two_factors
from graphembed_service.numerics.sparse import ending_transitions, scale

Similarity = Literal[
    "adjacency",
    "transitions",
    "common-neighbours",
    "jaccard",
    "adamic-adar",
    "katz",
    "pagerank",
    "shortest-paths",
]

OF_NEIGHBOURS = {"common-neighbours", "jaccard", "adamic-adar"}
"""These compare sets of neighbours, which have no direction."""
OF_WALKS = {"transitions", "pagerank"}
"""These are chances of walking from i to j, which are not symmetric on any graph."""

_OWNERS = {"steps": "transitions", "decay": "katz", "damping": "pagerank"}
# A series ends where its terms have shrunk by this much.
_SERIES_ERROR = 1e-4
_MOST_STORED_PAIRS, _MOST_LISTED_PATHS = 30_000_000, 10**9


class SimilarityMethod(EmbeddingMethod):
    """A method whose definition holds for any similarity S that is nowhere negative."""

    similarity: Similarity = "adjacency"
    """`adjacency`, `transitions`, `common-neighbours`, `jaccard`, `adamic-adar`, `katz`,
    `pagerank` or `shortest-paths`. For a matrix of your own, pass it as the graph."""

    steps: int = Field(default=2, ge=1, le=100)
    """For `transitions`: the length of the walk."""

    decay: float = Field(default=0.5, gt=0, le=0.99)
    """For `katz`: β, the weight of each further step, times the adjacency's largest singular
    value. So the series converges on every graph."""

    damping: float = Field(default=0.85, gt=0, le=0.99)
    """For `pagerank`: the chance that a walk goes on rather than restart."""

    @model_validator(mode="after")
    def _parameters_have_an_effect(self) -> Self:
        for name, owner in _OWNERS.items():
            is_set = getattr(self, name) != SimilarityMethod.model_fields[name].default
            if is_set and self.similarity != owner:
                raise ValueError(f"{name} has no effect unless similarity is {owner!r}")
        return self

    def similarity_matrix(self, graph: Graph, context: Context) -> LinearMap:
        """Return S for a connected graph, which must be undirected for those `OF_NEIGHBOURS`."""
        adjacency = graph.adjacency
        match self.similarity:
            case "adjacency":
                return SparseMap(adjacency)
            case "transitions":
                return polynomial(
                    ending_transitions(adjacency), [0] * self.steps + [1], symmetric=False
                )
            case "common-neighbours":
                return _shared_neighbours(adjacency, np.ones(graph.n_nodes))
            case "adamic-adar":
                # A node with one neighbour is shared by no pair, and adds only to the diagonal.
                counts = np.maximum(graph.neighbour_counts(), 2)
                return _shared_neighbours(adjacency, 1 / np.log(counts))
            case "jaccard":
                paths = _count_two_step_paths(adjacency)
                if (
                    min(paths, graph.n_nodes**2) <= _MOST_STORED_PAIRS
                    and paths <= _MOST_LISTED_PATHS
                ):
                    return exact_jaccard(adjacency)
                context.note("Too many pairs share a neighbour to list, so jaccard is sampled.")
                return sampled_jaccard(adjacency, graph.hashes, self.seed)
            case "katz":
                return _katz(graph, self.decay, self.seed)
            case "pagerank":
                visits = polynomial(
                    ending_transitions(adjacency), _powers(self.damping), symmetric=False
                )
                # A walk that is stuck restarts, which only scales its row.
                return visits.scaled(1 / visits.row_sums(), np.ones(graph.n_nodes))
            case "shortest-paths":
                return closeness(
                    adjacency, graph.directed, self.dimensions, graph.hashes, self.seed, context
                )


def _powers(ratio: float) -> list[float]:
    return [ratio**power for power in range(2 + int(np.log(_SERIES_ERROR) / np.log(ratio)))]


def _count_two_step_paths(adjacency: csr_array) -> int:
    return int(np.sum(np.diff(adjacency.indptr).astype(np.int64) ** 2))


def _shared_neighbours(adjacency: csr_array, worth: Floats) -> LinearMap:
    """Return A diag(worth) A, which is stored only if it is nearly as sparse as A."""
    if _count_two_step_paths(adjacency) <= 8 * adjacency.nnz:
        return SparseMap(scale(adjacency, columns=worth) @ adjacency)
    size, unit = len(worth), adjacency.data.max()
    inward, outward = SparseMap(scale(adjacency, worth / unit)), SparseMap(adjacency / unit)
    shared = symmetric_map(
        lambda block: outward.multiply(inward.multiply(block)), size, 2 * (adjacency.nnz + size)
    )
    return shared.scaled(np.full(size, unit), np.full(size, unit))


def _katz(graph: Graph, decay: float, seed: int) -> LinearMap:
    """Return βA + β²A² + ..., with β = decay / ‖A‖."""
    adjacency = graph.adjacency / graph.adjacency.data.max()
    solver = Lanczos(seed, 1e-3, lambda done, total: None)
    top = two_factors(SparseMap(adjacency), 1, graph.hashes, graph.hashes, solver).source
    norm = np.sum(top**2, dtype=np.float64)
    return polynomial(
        adjacency * (decay / norm), [0] + [1] * len(_powers(decay)), symmetric=not graph.directed
    )
