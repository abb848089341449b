"""The transitive closure of a hierarchy, in memory that grows with its nodes."""

import numpy as np
from numba import njit
from scipy.sparse import csr_array, get_index_dtype
from scipy.sparse.csgraph import connected_components

from graphembed_service.core.arrays import Floats, Integers
from graphembed_service.numerics.sparse import structure


def share_on_cycles(edges: csr_array) -> float:
    """Return the share of nodes that lie on a directed cycle of two or more."""
    _, member = connected_components(edges, connection="strong")
    return float(np.mean(np.bincount(member)[member] > 1))


def transitive_closure(edges: csr_array, most_pairs: int) -> tuple[csr_array, int | None]:
    """Link each node to every other that it reaches, by the weakest edge of a shortest path.

    If that adds over `most_pairs`, a node keeps its own edges and is filled up with its nearest
    ancestors to an equal share of them. That share is returned too, or None for a whole closure.

    >>> chain = csr_array(np.diag([2.0, 3.0], k=1))
    >>> transitive_closure(chain, 10)[0].toarray()
    array([[0., 2., 2.],
           [0., 0., 3.],
           [0., 0., 0.]])
    """
    size = edges.shape[0]
    arrays = *structure(edges), edges.data
    limit, capacity = None, min(most_pairs + edges.nnz, size**2)
    weights, ancestors, indptr = _search(*arrays, size, capacity)
    if indptr[-1] < 0:
        limit = most_pairs // size
        weights, ancestors, indptr = _search(*arrays, limit, capacity)
    # With 64-bit row pointers, scipy would widen the ancestors too.
    indptr = indptr.astype(get_index_dtype(maxval=capacity))
    closure = csr_array((weights, ancestors, indptr), shape=edges.shape)
    closure.sort_indices()
    return closure, limit


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _search(
    indptr: Integers, parents: Integers, strengths: Floats, limit: int, capacity: int
) -> tuple[Floats, Integers, Integers]:
    """Search breadth-first from each node. The last row pointer is -1 if the pairs do not fit."""
    size = len(indptr) - 1
    weights, ancestors = np.empty(capacity), np.empty(capacity, np.int32)
    bounds = np.zeros(size + 1, np.int64)
    seen_from = np.full(size, -1, np.int64)
    tail = 0
    for source in range(size):
        # The row being written is also the search's queue.
        head, node, weight = tail, source, np.inf
        full = tail + max(limit, indptr[source + 1] - indptr[source])
        seen_from[source] = source
        while True:
            for edge in range(indptr[node], indptr[node + 1]):
                if tail == full:
                    break
                if seen_from[parents[edge]] == source:
                    continue
                if tail == capacity:
                    bounds[size] = -1
                    return weights[:0], ancestors[:0], bounds
                seen_from[parents[edge]] = source
                ancestors[tail], weights[tail] = parents[edge], min(weight, strengths[edge])
                tail += 1
            if head == tail:
                break
            node, weight = int(ancestors[head]), weights[head]
            head += 1
        bounds[source + 1] = tail
    return weights[:tail], ancestors[:tail], bounds
