"""The loss of Poincaré embeddings: -log softmax(-d) of each pair, against all non-neighbours.

A pair (u, v) costs log(1 + Z_u exp d(u, v)), where Z_u sums exp -d(u, x) over the nodes x that u
has no pair with. Z_u is estimated: u's rivals count once, and its sample stands for the rest.
"""

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Hashes, Integers
from graphembed_service.numerics.hyperbolic import FAST_SUMS, PolarPoints
from graphembed_service.numerics.hyperbolic_descent import Gradient, pull_gradient
from graphembed_service.numerics.strangers import Slots
from graphembed_service.numerics.threads import parallel_map


class SoftmaxLoss:
    """The mean cost of the entries of `pairs`, weighted by their values."""

    def __init__(
        self, pairs: csr_array, links: csr_array, negatives: int, hashes: Hashes, seed: int
    ) -> None:
        """`links` is the undirected graph along which nodes look for rivals."""
        self._slots = Slots(pairs, links, negatives, hashes, seed)
        self._weights = pairs.data / pairs.data.sum()
        self._values = np.zeros(len(self._slots.others))
        self.costs = np.zeros(pairs.shape[0])
        """The highest cost among each node's pairs, in the last evaluation."""

    def evaluate(self, points: PolarPoints, emphasis: float = 0.0) -> tuple[float, Gradient]:
        """Return the loss and its gradient, by a new draw of non-neighbours.

        In the gradient alone, a pair's weight is multiplied by exp(emphasis * its cost).
        """
        slots = self._slots
        slots.draw(points, self._values)

        def weigh(rows: slice) -> float:
            return _nearness_to_pulls(
                slots.bounds, self._values, self._weights, slots.n_rivals, slots.n_samples,
                emphasis, rows.start, rows.stop, self.costs,
            )  # fmt: skip

        loss = sum(parallel_map(weigh, slots.pieces))
        return loss, pull_gradient(points, slots.bounds, slots.others, self._values)


@njit(cache=True, nogil=True, fastmath=FAST_SUMS, error_model="numpy")  # type: ignore[untyped-decorator]
def _nearness_to_pulls(
    bounds: Integers,
    values: Floats,
    weights: Floats,
    n_rivals: int,
    n_samples: int,
    emphasis: float,
    start: int,
    stop: int,
    costs: Floats,
) -> float:
    """Replace each slot's exp -d by the loss's derivative by cosh d, and return the rows' loss."""
    stands_for = (len(bounds) - 1) / n_samples
    loss = 0.0
    for u in range(start, stop):
        first, last = bounds[u], bounds[u + 1]
        first_rival, first_sample = last - n_samples - n_rivals, last - n_samples
        crowd = push = costs[u] = 0.0
        for slot in range(first_rival, last):
            crowd += values[slot] * (1 if slot < first_sample else stands_for)
        for slot in range(first, first_rival):
            near, weight = values[slot], weights[slot - u * (n_rivals + n_samples)]
            cost = np.log(1 + crowd / near)
            loss += weight * cost
            costs[u] = max(costs[u], cost)
            share = weight * np.exp(emphasis * cost) / (crowd + near)
            values[slot] = share * crowd * _cosech(near)
            push += share
        for slot in range(first_rival, last):
            count = 1 if slot < first_sample else stands_for
            values[slot] *= -push * count * _cosech(values[slot])
    return loss


@njit(cache=True, nogil=True, error_model="numpy", forceinline=True)  # type: ignore[untyped-decorator]
def _cosech(near: float) -> float:
    """Return 1 / sinh d from exp -d, but finite where two points coincide."""
    return 2 * near / max(1 - near * near, 1e-9)
