"""The ends of a graph's spectrum, for choosing a count of clusters."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from graphembed_service.core.arrays import Floats
from graphembed_service.core.clustering import Gap
from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConfigurationError, suggest
from graphembed_service.core.graph import Graph
from graphembed_service.core.points import Points
from graphembed_service.methods.graph_kernels import bounded_adjacency
from graphembed_service.methods.laplacians import (
    TOLERANCE,
    Laplacian,
    find_components,
    group_nodes,
    lowest_modes,
    require_room,
)
from graphembed_service.methods.neighbour_graph import SimilarityGraph
from graphembed_service.methods.parameters import log_notes
from graphembed_service.methods.point_inputs import as_points_or_graph
from graphembed_service.methods.spectral_clustering import SpectralClustering
from graphembed_service.numerics.eigensolver import top_eigenpairs
from graphembed_service.numerics.threads import single_threaded_blas

Matrix = Literal["laplacian", "similarity"]


@dataclass(frozen=True)
class Spectrum:
    matrix: Matrix
    eigenvalues: Floats
    """The Laplacian's smallest, rising, or the similarity matrix's largest, falling."""
    components: int
    """The Laplacian has this many zero eigenvalues. A node with no edge is a component."""
    clusters: int
    """The count that spectral clustering picks by default, which leaves tiny components out."""
    gap: Gap | None
    """What that count rests on, in the spectrum that spectral clustering uses."""

    @property
    def gaps(self) -> Floats:
        """The distance from each eigenvalue to the next."""
        return np.abs(np.diff(self.eigenvalues))

    @property
    def ratios(self) -> Floats:
        """The larger of each eigenvalue and the next over the smaller; NaN unless that is > 0."""
        smaller, larger = np.sort([self.eigenvalues[:-1], self.eigenvalues[1:]], axis=0)
        return larger / np.where(smaller > 0, smaller, np.nan)


def spectrum(
    data: Any,
    matrix: Matrix = "laplacian",
    laplacian: Laplacian = "unnormalized",
    count: int = 20,
    context: Context | None = None,
    *,
    similarity: SimilarityGraph | None = None,
    points: bool | None = None,
) -> Spectrum:
    """Return `count` eigenvalues of a graph, or of the graph that `similarity` makes of points.

    `data` and `points` are read as by `SpectralClustering.fit`.

    >>> near = SimilarityGraph(kernel="threshold", radius=1)
    >>> spectrum([[0], [0.5]], similarity=near).eigenvalues.round(9)
    array([0., 2.])
    """
    if matrix not in (choices := ("laplacian", "similarity")):
        raise ConfigurationError(f"There is no matrix {matrix!r}. {suggest(matrix, choices)}")
    if count < 1:
        raise ConfigurationError(f"Cannot list {count} eigenvalues. Set count to 1 or more.")
    SpectralClustering(laplacian=laplacian)  # It checks the name.
    told, similarity = context or Context(), similarity or SimilarityGraph()
    read = as_points_or_graph(data, points, told)
    found = SpectralClustering(**similarity.model_dump()).cluster(read, Context(told.listener))
    if isinstance(read, Points):
        graph = similarity.build(read, told, loops=matrix == "similarity")
    elif (graph := read.undirected()) is not read:
        told.note("The spectrum needs a symmetric similarity, so it ignores direction.")

    member = find_components(graph)
    components = int(member.max()) + 1
    with single_threaded_blas():
        if matrix == "similarity":
            values = _largest(graph, count, told)
        elif components >= count:
            values = np.zeros(count)
        else:
            parts = graph.subgraphs(group_nodes(member, components))
            each = [lowest_modes(p, laplacian, count - components + 1, 0, told) for p in parts]
            values = np.sort(np.concatenate([modes.values for modes in each]))[:count]
    if context is None:
        log_notes(told)
    return Spectrum(matrix, values, components, found.count, found.gap)


def _largest(graph: Graph, count: int, context: Context) -> Floats:
    count = min(count, graph.n_nodes)
    if not graph.adjacency.nnz:
        return np.zeros(count)
    require_room(graph.n_nodes, count)
    bounded, unit = bounded_adjacency(graph)
    pairs = top_eigenpairs(
        bounded,
        count,
        known=np.empty((graph.n_nodes, 0)),
        hashes=graph.hashes,
        seed=0,
        tolerance=TOLERANCE,
        context=context,
    )
    rounding = 10 * np.finfo(pairs.vectors.dtype).eps
    return unit * np.where(np.abs(pairs.values) > rounding, pairs.values, 0)
