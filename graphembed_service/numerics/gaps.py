"""Gives nodes that lack a value the mean of their neighbours'."""

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Integers, Mask
from graphembed_service.numerics.sparse import structure


def fill_gaps(adjacency: csr_array, values: Floats, known: Mask) -> int:
    """Fill the float32 rows that are not `known`, and count those that no path leads to.

    The graph is undirected. A row becomes the weighted mean of the neighbours that lie one hop
    nearer to a known row, so one pass fills a gap of any depth.
    """
    indptr, indices = structure(adjacency)
    return len(known) - _spread(indptr, indices, adjacency.data, values, np.flatnonzero(known))


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _spread(
    indptr: Integers, indices: Integers, weights: Floats, values: Floats, known: Integers
) -> int:
    depth = np.full(len(values), -1, np.int32)
    queue = np.empty(len(values), np.int64)
    for position, node in enumerate(known):
        depth[node], queue[position] = 0, node
    total = np.empty(values.shape[1])
    head, tail = 0, len(known)
    while head < tail:
        node, weight = queue[head], 0.0
        head += 1
        total.fill(0)
        for edge in range(indptr[node], indptr[node + 1]):
            other = indices[edge]
            if depth[other] < 0:
                depth[other], queue[tail] = depth[node] + 1, other
                tail += 1
            elif depth[other] < depth[node]:
                weight += weights[edge]
                for column in range(len(total)):
                    total[column] += weights[edge] * values[other, column]
        if weight:
            for column in range(len(total)):
                values[node, column] = total[column] / weight
    return tail
