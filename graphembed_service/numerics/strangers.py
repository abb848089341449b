"""Finds the non-neighbours that a softmax over hyperbolic distances must count.

A node's strangers are the nodes that it has no pair with. A few near ones make up most of the sum
of exp -d, and a uniform sample would almost never meet them. So each node keeps its nearest known
strangers, its rivals, and looks for nearer ones in every draw. A sample stands for all the rest.
"""

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Hashes, Integers, slices
from graphembed_service.numerics.hyperbolic import FAST_SUMS, PolarPoints, nearness
from graphembed_service.numerics.random import keyed_noise
from graphembed_service.numerics.sparse import structure
from graphembed_service.numerics.threads import parallel_map

# In each draw a node tries this many walks, and as many jumps along the order of the nodes.
_SCOUTS = 2
_LEAST_ROWS_PER_PIECE, _MOST_PIECES = 600, 256


class Slots:
    """A CSR row for each node: the other ends of its pairs, then its rivals, then its sample.

    An empty slot holds the node itself. The search is quickest where nodes that are near in the
    graph are also near in their order.
    """

    def __init__(
        self, pairs: csr_array, links: csr_array, negatives: int, hashes: Hashes, seed: int
    ) -> None:
        """`links` is the undirected graph along which nodes look for rivals."""
        size, nodes = len(hashes), np.arange(len(hashes), dtype=np.uint32)
        self.n_rivals, self.n_samples = negatives // 2, negatives - negatives // 2
        self.bounds = pairs.indptr + negatives * np.arange(size + 1)
        self.others = np.repeat(nodes, np.diff(self.bounds))
        lengths = np.column_stack([np.diff(pairs.indptr), np.full(size, negatives)])
        self.others[np.repeat(np.tile([True, False], size), lengths.ravel())] = pairs.indices
        self.pieces = slices(size, max(_LEAST_ROWS_PER_PIECE, size // _MOST_PIECES))
        self._rivals = np.repeat(nodes[:, None], self.n_rivals, axis=1)
        self._links = structure(links)
        self._hashes, self._seed, self._draws = hashes, seed, 0

    def draw(self, points: PolarPoints, out: Floats) -> None:
        """Renew the rivals and the sample, and set `out` to exp -d for each slot, or 0 if empty."""
        self._draws += 1
        width = 3 * _SCOUTS + self.n_samples
        luck = keyed_noise(self._hashes, width, self._seed, f"strangers {self._draws}")
        # Walks read the rivals of the last draw, which no other thread is changing.
        exponentials, known = points.exponentials(), self._rivals.copy()

        def draw_rows(rows: slice) -> None:
            candidates = _propose(
                self.bounds, self.others, *self._links, known, luck[rows], rows.start
            )
            _meet(
                points.directions, exponentials, self.bounds, self.others, out,
                self._rivals, candidates, rows.start,
            )  # fmt: skip

        parallel_map(draw_rows, self.pieces)


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _propose(
    bounds: Integers,
    others: Integers,
    link_bounds: Integers,
    links: Integers,
    rivals: Integers,
    luck: Floats,
    start: int,
) -> Integers:
    """Return a row of nodes for each row of luck: walks and jumps in turn, then the sample."""
    size, n_rivals = rivals.shape
    n_samples = luck.shape[1] - 3 * _SCOUTS
    candidates = np.empty((len(luck), 2 * _SCOUTS + n_samples), np.uint32)
    for row in range(len(luck)):
        u = start + row
        n_pairs = bounds[u + 1] - bounds[u] - n_rivals - n_samples
        for scout in range(_SCOUTS):
            # A walk goes to a rival or a partner, and on to a neighbour or a rival of that one.
            first, second = luck[row, 3 * scout], luck[row, 3 * scout + 1]
            choice = n_pairs + _pick(first, n_rivals) if first < 0 else _pick(first, n_pairs)
            via = others[bounds[u] + choice]
            degree = link_bounds[via + 1] - link_bounds[via]
            if second < 0 and degree:
                candidates[row, 2 * scout] = links[link_bounds[via] + _pick(second, degree)]
            else:
                candidates[row, 2 * scout] = rivals[via, _pick(second, n_rivals)]
            # A jump is as likely to be of any one scale as of another.
            jump = luck[row, 3 * scout + 2]
            candidates[row, 2 * scout + 1] = (u + int(np.sign(jump) * size ** abs(jump))) % size
        for sample in range(n_samples):
            candidates[row, 2 * _SCOUTS + sample] = _pick(luck[row, 3 * _SCOUTS + sample], size)
    return candidates


@njit(cache=True, nogil=True, fastmath=FAST_SUMS, error_model="numpy")  # type: ignore[untyped-decorator]
def _meet(
    directions: Floats,
    exponentials: Floats,
    bounds: Integers,
    others: Integers,
    near: Floats,
    rivals: Integers,
    candidates: Integers,
    start: int,
) -> None:
    """Let each candidate replace the furthest rival if it is nearer, and fill the sample."""
    size, n_rivals = rivals.shape
    n_samples = candidates.shape[1] - 2 * _SCOUTS
    taken = np.zeros(size, np.bool_)
    for u in range(start, start + len(candidates)):
        first, first_sample = bounds[u], bounds[u + 1] - n_samples
        first_rival = first_sample - n_rivals
        if first_rival == first:
            continue
        for slot in range(first, first_sample):
            v = others[slot]
            near[slot] = 0 if v == u else nearness(directions, exponentials, u, v)
            taken[v] = True

        furthest = _least(near, first_rival, first_sample)
        for column in range(candidates.shape[1]):
            v = candidates[u - start, column]
            value = 0.0 if v == u or taken[v] else nearness(directions, exponentials, u, v)
            if value > near[furthest]:
                taken[others[furthest]], taken[v] = False, True
                others[furthest], near[furthest] = v, value
                furthest, value = _least(near, first_rival, first_sample), 0.0
            if column >= 2 * _SCOUTS:
                slot = first_sample + column - 2 * _SCOUTS
                others[slot], near[slot] = v if value else u, value

        for slot in range(first, first_sample):
            taken[others[slot]] = False
        for rival in range(n_rivals):
            rivals[u, rival] = others[first_rival + rival]


@njit(cache=True, nogil=True, forceinline=True)  # type: ignore[untyped-decorator]
def _pick(luck: float, count: int) -> int:
    return int(abs(np.float64(luck)) * count)


@njit(cache=True, nogil=True, forceinline=True)  # type: ignore[untyped-decorator]
def _least(values: Floats, start: int, stop: int) -> int:
    place, least = start, values[start]
    for slot in range(start + 1, stop):
        if values[slot] < least:
            place, least = slot, values[slot]
    return place
