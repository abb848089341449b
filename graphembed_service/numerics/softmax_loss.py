"""The loss of Poincaré embeddings, with the sum over all non-neighbours estimated.

A pair (u, v) of weight w costs w log(1 + Z_u exp d(u, v)), where Z_u sums exp -d(u, x) over the
nodes x that u has no pair with. A few near ones make up most of Z_u, and a uniform sample would
almost never meet them. So each node keeps its nearest known strangers, its rivals, and counts
them exactly; a small uniform sample stands for all the rest.
"""

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Hashes, Integers, Mask
from graphembed_service.numerics.hyperbolic import (
    FAST_SUMS,
    Gradient,
    PolarPoints,
    distance_gradient,
    separation,
)
from graphembed_service.numerics.random import keyed_noise
from graphembed_service.numerics.threads import parallel_map, slices

P = dict(samples=4, scouts=4, tail=1.0, gamma=0.0)
_ROWS_PER_PIECE = 2048


class SoftmaxLoss:
    """Each node has a row of slots: its pairs' other ends, then its rivals, then the sample.

    An empty slot holds the node itself.
    """

    def __init__(
        self, pairs: csr_array, links: csr_array, rivals: int, hashes: Hashes, seed: int
    ) -> None:
        """`links` is the undirected graph along which nodes look for rivals."""
        size = len(hashes)
        self._hashes, self._seed, self._calls = hashes, seed, 0
        self._links = links.indptr.astype(np.int64), links.indices.astype(np.int32)
        self._pair_bounds = pairs.indptr.astype(np.int64)
        # Dividing by the largest first keeps the sum finite.
        self._weights = pairs.data / pairs.data.max()
        self._weights /= self._weights.sum()
        self._rivals = np.repeat(np.arange(size, dtype=np.int32)[:, None], rivals, axis=1)
        spare = (rivals + P["samples"]) * np.arange(size + 1)
        self._bounds = self._pair_bounds + spare
        self._others = np.zeros(self._bounds[-1], np.int32)
        places = np.arange(pairs.nnz) + np.repeat(spare[:-1], np.diff(pairs.indptr))
        self._others[places] = pairs.indices
        self._slopes = np.zeros(len(self._others))

    def evaluate(self, points: PolarPoints) -> float:
        """Look for nearer rivals, draw a new sample, and return the mean loss of a pair."""
        self._calls += 1
        width = P["samples"] + 2 * P["scouts"]
        luck = keyed_noise(self._hashes, width, self._seed, f"strangers {self._calls}")
        exponentials, known = points.exponentials(), self._rivals.copy()

        def evaluate_rows(rows: slice) -> float:
            return _evaluate_rows(
                points.directions, exponentials, self._bounds, self._others, self._slopes,
                self._pair_bounds, self._weights, *self._links, known, self._rivals, luck,
                rows.start, rows.stop, P["samples"], P["tail"], P["gamma"]
            )  # fmt: skip

        return sum(parallel_map(evaluate_rows, slices(len(luck), _ROWS_PER_PIECE)))

    def gradient(self, points: PolarPoints, out: Gradient) -> Gradient:
        """Differentiate the estimate that `evaluate` last made, at the same points."""
        return distance_gradient(points, self._bounds, self._others, self._slopes, out)


@njit(cache=True, nogil=True, inline="always")  # type: ignore[untyped-decorator]
def _pick(luck: float, count: int) -> int:
    return int((np.float64(luck) + 1) / 2 * count)


@njit(cache=True, nogil=True, fastmath=FAST_SUMS, error_model="numpy")  # type: ignore[untyped-decorator]
def _evaluate_rows(directions, exponentials, bounds, others, slopes, pair_bounds, weights, link_bounds, links, known, rivals, luck, start, stop, n_samples, tail, gamma):
    size, n_rivals = known.shape
    taken = np.zeros(size, np.bool_)
    loss = 0.0
    for u in range(start, stop):
        first, last = bounds[u], bounds[u + 1]
        sample = last - n_samples
        rival = sample - n_rivals
        if rival == first:
            continue
        taken[u] = True
        for slot in range(rival, sample):
            others[slot] = known[u, slot - rival]
        for slot in range(first, sample):
            v = others[slot]
            slopes[slot] = 0 if v == u else 1 / separation(directions, exponentials, u, v)[0]
            taken[v] = True
        for scout in range(n_samples, luck.shape[1], 2):
            choice = _pick(luck[u, scout], 2 * n_rivals)
            if choice < n_rivals:
                via = others[rival + choice]
            else:
                via = others[first + _pick(luck[u, scout], 2 * n_rivals * 1024) % (rival - first)]
            if choice == 0:
                via = u
            degree = link_bounds[via + 1] - link_bounds[via]
            if luck[u, scout + 1] < 0 and degree:
                v = links[link_bounds[via] + int(-luck[u, scout + 1] * degree)]
            else:
                v = known[via, int(abs(luck[u, scout + 1]) * n_rivals)]
            if not taken[v]:
                _challenge(others, slopes, taken, rival, sample, u, v, 1 / separation(directions, exponentials, u, v)[0])
        for slot in range(sample, last):
            v = _pick(luck[u, slot - sample], size)
            others[slot], slopes[slot] = u, 0
            if not taken[v]:
                near = 1 / separation(directions, exponentials, u, v)[0]
                if not _challenge(others, slopes, taken, rival, sample, u, v, near):
                    others[slot], slopes[slot] = v, near * size / n_samples * tail
        total = 0.0
        for slot in range(rival, last):
            total += slopes[slot]
        push = 0.0
        for slot in range(first, rival):
            weight = weights[pair_bounds[u] + slot - first]
            surprise = np.log(1 + total / slopes[slot])
            loss += weight * surprise
            weight *= np.exp(gamma * surprise)
            share = weight / (total + slopes[slot])
            slopes[slot] = share * total
            push += share
        for slot in range(rival, last):
            slopes[slot] *= -push
        for slot in range(first, sample):
            taken[others[slot]] = False
        taken[u] = False
        for slot in range(rival, sample):
            rivals[u, slot - rival] = others[slot]
    return loss


@njit(cache=True, nogil=True, inline="always")  # type: ignore[untyped-decorator]
def _challenge(others, slopes, taken, start, stop, u, v, near):
    weakest = start
    for slot in range(start + 1, stop):
        if slopes[slot] < slopes[weakest]:
            weakest = slot
    if near <= slopes[weakest]:
        return False
    taken[others[weakest]] = others[weakest] == u
    others[weakest], slopes[weakest], taken[v] = v, near, True
    return True
