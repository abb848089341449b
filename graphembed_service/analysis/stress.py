"""How well distances between vectors match the numbers of hops between their nodes."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from graphembed_service.core.arrays import Floats, Integers, slices
from graphembed_service.core.errors import DataError
from graphembed_service.numerics.blocks import sum_over_rows
from graphembed_service.numerics.shortest_paths import hop_counts
from graphembed_service.numerics.threads import single_threaded_blas

_SOURCES_PER_BATCH = 256


def stress(vectors: Floats, adjacency: csr_array, sources: int | None = None) -> float:
    """Return Σ (a |z_i - z_j| - d_ij)² / Σ d_ij² over the largest component, for the best scale a.

    d counts hops in either direction. The sums run over all pairs or, to estimate them on a large
    graph, over those that start from a fixed sample of `sources` nodes. 0 is best and 1 worst.

    >>> path = csr_array(np.eye(3, k=1))
    >>> round(stress(np.array([[0.0], [5], [10]]), path), 9)
    0.0
    """
    linked = csr_array(adjacency + adjacency.T)
    _, member = connected_components(linked, directed=False)
    nodes = np.flatnonzero(member == np.bincount(member).argmax())
    if len(nodes) < 2:
        raise DataError("Stress compares pairs of linked nodes, and this graph has none.")
    linked, vectors = linked[nodes][:, nodes], vectors[nodes]
    chosen = np.sort(np.random.default_rng(0).permutation(len(nodes))[:sources])
    with single_threaded_blas():
        products, distances, hops = sum(
            _sums(vectors, linked, chosen[batch])
            for batch in slices(len(chosen), _SOURCES_PER_BATCH)
        ) * np.ones(3)
    return max(0.0, float(1 - products**2 / (distances * hops))) if distances else 1.0


def _sums(vectors: Floats, adjacency: csr_array, sources: Integers) -> Floats:
    """Return Σ e d, Σ e² and Σ d² over the pairs from these sources; e is the vectors' distance."""
    table = hop_counts(adjacency, sources)
    # From a point among them, so that an offset common to all cannot swamp their differences.
    origin = vectors[0].astype(np.float64)
    ends = vectors[sources] - origin
    end_norms = np.square(ends).sum(axis=1)

    def term(rows: slice) -> Floats:
        points, hops = vectors[rows] - origin, table[rows].astype(np.float64)
        squares = np.square(points).sum(axis=1)[:, None] + end_norms - 2 * points @ ends.T
        np.maximum(squares, 0, out=squares)
        return np.array([np.vdot(np.sqrt(squares), hops), squares.sum(), np.vdot(hops, hops)])

    return sum_over_rows(term, len(vectors))
