"""What the surroundings of each node look like, whatever the nodes are called."""

import numpy as np
from numba import njit
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from graphembed_service.core.arrays import Floats, Hashes, Integers
from graphembed_service.core.graph import entry_rows
from graphembed_service.numerics.random import scramble
from graphembed_service.numerics.sparse import structure


def clustering_coefficients(adjacency: csr_array) -> Floats:
    """Return the share of each node's pairs of neighbours that are linked, ignoring weights."""
    rows, columns, size = entry_rows(adjacency), adjacency.indices, adjacency.shape[0]
    counts = np.diff(adjacency.indptr) - (adjacency.diagonal() != 0)
    # An edge is kept at its end with fewer neighbours, so that a hub's pairs are never listed.
    rank = np.argsort(np.argsort(counts, kind="stable")).astype(np.int32)
    upward = rank[rows] < rank[columns]
    indptr = np.append(0, np.cumsum(np.bincount(rows[upward], minlength=size)))
    triangles = _count_triangles(indptr, columns[upward].astype(np.int32))
    return 2 * triangles / np.maximum(counts * (counts - 1.0), 1)


def representative_nodes(adjacency: csr_array, count: int, rounds: int) -> Integers:
    """Return `count` nodes, evenly spaced in an order that depends on their surroundings alone.

    The order is by number of neighbours, then by the colour after some rounds of
    Weisfeiler-Leman refinement. Only nodes that those cannot tell apart go by position.
    """
    indptr, indices = structure(adjacency)
    _, member = connected_components(adjacency, directed=False)
    colours = np.bincount(member)[member].astype(np.uint64)
    colours ^= clustering_coefficients(adjacency).view(np.uint64)
    # Ratios in single precision, so that neither the weights' unit nor rounding picks a colour.
    weights = (adjacency.data / adjacency.data.max(initial=0)).astype(np.float32).view(np.uint32)
    for _ in range(rounds):
        colours = _refine(indptr, indices, weights, colours)
    order = np.lexsort((colours, np.diff(indptr)))
    return order[(2 * np.arange(count) + 1) * len(order) // (2 * count)]


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _count_triangles(indptr: Integers, indices: Integers) -> Integers:
    triangles = np.zeros(len(indptr) - 1, np.int64)
    marked_by = np.full(len(triangles), -1, np.int32)
    for first in range(len(triangles)):
        later = indices[indptr[first] : indptr[first + 1]]
        for second in later:
            marked_by[second] = first
        for second in later:
            for third in indices[indptr[second] : indptr[second + 1]]:
                if marked_by[third] == first:
                    triangles[first] += 1
                    triangles[second] += 1
                    triangles[third] += 1
    return triangles


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _refine(indptr: Integers, indices: Integers, weights: Integers, colours: Hashes) -> Hashes:
    """Hash each colour with its neighbours'. An integer sum does not depend on their order."""
    refined = np.empty_like(colours)
    for node in range(len(colours)):
        total = colours[node]
        for edge in range(indptr[node], indptr[node + 1]):
            total += scramble(colours[indices[edge]] + np.uint64(weights[edge]))
        refined[node] = scramble(total)
    return refined
