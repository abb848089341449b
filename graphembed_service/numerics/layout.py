"""Draws a neighbour graph in the plane, so that neighbours gather and all others part.

The forces are those of UMAP (McInnes, Healy and Melville, 2018), on a Cauchy kernel.
"""

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Integers, slices
from graphembed_service.core.context import Context
from graphembed_service.numerics.threads import parallel_map

_EPOCHS, _STRANGERS, _LONGEST_STEP, _ROWS_PER_PIECE = 300, 12, 1.0, 4096


def lay_out(links: csr_array, start: Floats, context: Context) -> Floats:
    """`links` is symmetric, and `start` has two columns."""
    random = np.random.default_rng(0)
    points = 3 * (start - start.mean(axis=0)) / (start.std() or 1)
    points += random.normal(0, 0.01, start.shape)
    indptr, indices = links.indptr.astype(np.int64), links.indices.astype(np.int64)
    for epoch in range(_EPOCHS):
        moved, rate = np.empty_like(points), 1 - epoch / _EPOCHS
        strangers = points[random.permutation(len(points))]
        parallel_map(
            lambda rows, state=(points, strangers, rate, moved): _step(  # type: ignore[misc]
                indptr, indices, *state, rows.start, rows.stop
            ),
            slices(len(points), _ROWS_PER_PIECE),
        )
        points = moved
        context.progress(epoch + 1, _EPOCHS)
    return points


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _step(
    indptr: Integers,
    indices: Integers,
    points: Floats,
    strangers: Floats,
    rate: float,
    moved: Floats,
    start: int,
    stop: int,
) -> None:
    """Each point moves while all the others stand still, so threads cannot change the result."""
    for node in range(start, stop):
        x, y = points[node, 0], points[node, 1]
        for place in range(node, node + _STRANGERS):
            other = place % len(points)
            dx, dy = x - strangers[other, 0], y - strangers[other, 1]
            square = dx * dx + dy * dy
            push = rate * min(
                2 / ((0.01 + square) * (1 + square)), _LONGEST_STEP / (square**0.5 + 1e-9)
            )
            x, y = x + push * dx, y + push * dy
        share = min(1.0, 3 / max(indptr[node + 1] - indptr[node], 1))
        for edge in range(indptr[node], indptr[node + 1]):
            dx, dy = points[indices[edge], 0] - x, points[indices[edge], 1] - y
            pull = rate * share / (1 + dx * dx + dy * dy) ** 0.75
            x, y = x + pull * dx, y + pull * dy
        moved[node, 0], moved[node, 1] = x, y
