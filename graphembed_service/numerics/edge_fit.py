"""Fits inner products to values on edges alone, by alternating least squares.

The loss is Σ over edges of (s_ij - z_i·z_j)² + ridge Σ |z_i|². With its neighbours held still,
a node's share of that is a ridge regression. Nodes of one colour share no edge, so they move at
once, and the number of threads cannot change the result.
"""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Hashes, Integers, slices
from graphembed_service.numerics.random import keyed_noise
from graphembed_service.numerics.sparse import structure
from graphembed_service.numerics.threads import parallel_map

_GRADIENT_STEPS = 3
_ENTRIES_PER_PIECE = 20_000
# A stage before the last need only find the right valley.
_STAGE_TOLERANCE, _MOST_STAGES = 1e-4, 16
# A small problem is solved from several starts, until passes times entries times rank reach this.
_MOST_STARTS, _WORK_FOR_STARTS = 32, 4 * 10**8


@dataclass(frozen=True)
class EdgeFit:
    vectors: Floats
    loss: float
    passes: int
    converged: bool


class EdgeProblem:
    """`values` is symmetric with no diagonal and a mean near 1. A stored zero is an edge."""

    def __init__(self, values: csr_array, max_passes: int, progress: Callable[[int], None]) -> None:
        self._values, self._max_passes, self._progress = values, max_passes, progress
        self._structure = structure(values)
        self._colours = _colour(*self._structure)
        self._rounds = _rounds(values.indptr, self._colours)
        self._passes = 0

    def solve(
        self, rank: int, ridge: float, tolerance: float, hashes: Hashes, seed: int
    ) -> EdgeFit:
        """Descend until a pass lowers the loss by less than the share `tolerance` of it.

        A strong ridge leaves few dimensions in use and few local minima. So the ridge starts
        strong, and is halved in stages (Mazumder, Hastie and Tibshirani, 2010).
        """
        strongest = self._values.data.sum() / len(hashes) / 2
        ridges = [r for r in strongest / 2.0 ** np.arange(_MOST_STAGES) if r > 1.5 * ridge]

        def descend_from(start: int) -> EdgeFit:
            vectors: Floats = np.zeros((len(hashes), rank))
            # Later starts skip more of the stages, or they would all end in one place.
            for stage, strength in enumerate([*ridges[start:], ridge]):
                # Descent never enters a dimension that is empty.
                noise = keyed_noise(hashes, rank, seed, f"start {start}, stage {stage}")
                vectors += noise * ((0.05 if stage else 0.5) / rank**0.5)
                fit = self._descend(
                    vectors, float(strength), tolerance if strength == ridge else _STAGE_TOLERANCE
                )
                vectors = fit.vectors
            return fit

        best, entries = descend_from(0), self._values.nnz
        # With this much room there are no false minima (Burer and Monteiro, 2005).
        is_roomy = rank == len(hashes) or rank * (rank + 1) > entries
        for start in range(1, _MOST_STARTS):
            if is_roomy or self._passes * entries * rank > _WORK_FOR_STARTS:
                break
            best = min(best, descend_from(start), key=attrgetter("loss"))
        return best

    def resume(
        self, vectors: Floats, ridge: float, tolerance: float, hashes: Hashes, seed: int
    ) -> EdgeFit:
        """Descend from an earlier solution, with just enough noise to enter empty dimensions."""
        noise = keyed_noise(hashes, vectors.shape[1], seed, "resume")
        return self._descend(vectors + noise * (1e-3 / vectors.shape[1] ** 0.5), ridge, tolerance)

    def _descend(self, vectors: Floats, ridge: float, tolerance: float) -> EdgeFit:
        """Pass over all nodes with Nesterov's momentum, which is dropped whenever it overshoots."""
        trial, loss, run = vectors.copy(), np.inf, 0
        for passes in range(1, self._max_passes + 1):
            trial -= vectors  # It held the point before.
            trial *= -run / (run + 3)
            trial += vectors
            reached = self._sweep(trial, ridge)
            if reached > loss and run:
                run = 0
                continue
            gain, loss, run = loss - reached, reached, run + 1
            vectors, trial = trial, vectors
            if gain <= tolerance * loss + 1e-14:
                return EdgeFit(vectors, loss, passes, True)
        return EdgeFit(vectors, loss, self._max_passes, False)

    def _sweep(self, vectors: Floats, ridge: float) -> float:
        def move(nodes: Integers) -> float:
            return _move(*self._structure, self._values.data, self._colours, nodes, vectors, ridge)

        self._passes += 1
        self._progress(self._passes)
        return sum(sum(parallel_map(move, pieces)) for pieces in self._rounds)


def _rounds(indptr: Integers, colours: Integers) -> list[list[Integers]]:
    """Return, for each colour in turn, its nodes in pieces that threads can share."""
    order = np.argsort(colours, kind="stable")
    if indptr[-1] <= _ENTRIES_PER_PIECE:
        return [[order]]
    rounds: list[list[Integers]] = []
    for nodes in np.split(order, np.cumsum(np.bincount(colours))[:-1]):
        entries = int(np.sum(indptr[nodes + 1] - indptr[nodes]))
        step = max(1, len(nodes) // (1 + entries // _ENTRIES_PER_PIECE))
        rounds.append([nodes[piece] for piece in slices(len(nodes), step)])
    return rounds


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _colour(indptr: Integers, indices: Integers) -> Integers:
    """Give each node in turn the first colour that none of its neighbours has."""
    size = len(indptr) - 1
    colours, barred_for = np.full(size, size, np.int64), np.full(size + 1, -1, np.int64)
    for node in range(size):
        for other in indices[indptr[node] : indptr[node + 1]]:
            barred_for[colours[other]] = node
        colours[node] = 0
        while barred_for[colours[node]] == node:
            colours[node] += 1
    return colours


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})  # type: ignore[untyped-decorator]
def _move(
    indptr: Integers,
    indices: Integers,
    values: Floats,
    colours: Integers,
    nodes: Integers,
    z: Floats,
    ridge: float,
) -> float:
    """Take a few conjugate gradient steps on each node's regression.

    Returns the loss of the nodes, and of their edges to earlier colours, which have moved already.
    """
    width = z.shape[1]
    residual, direction, image = np.zeros(width), np.zeros(width), np.zeros(width)
    loss = 0.0
    for node in nodes:
        own, edges = z[node], range(indptr[node], indptr[node + 1])
        _blend(residual, 0.0, own, -ridge)
        for edge in edges:
            other = z[indices[edge]]
            _add(residual, values[edge] - _dot(own, other), other)
        _blend(direction, 0.0, residual, 1.0)
        square = first = _dot(residual, residual)
        for _ in range(_GRADIENT_STEPS):
            if square <= 1e-12 * first + 1e-200:
                break
            _blend(image, 0.0, direction, ridge)
            for edge in edges:
                other = z[indices[edge]]
                _add(image, _dot(direction, other), other)
            length = square / _dot(direction, image)
            _add(own, length, direction)
            _add(residual, -length, image)
            before, square = square, _dot(residual, residual)
            _blend(direction, square / before, residual, 1.0)
        loss += ridge * _dot(own, own)
        for edge in edges:
            if colours[indices[edge]] < colours[node]:
                loss += (values[edge] - _dot(own, z[indices[edge]])) ** 2
    return loss


@njit(cache=True, nogil=True, inline="always")  # type: ignore[untyped-decorator]
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for column in range(len(left)):
        total += left[column] * right[column]
    return total


@njit(cache=True, nogil=True, inline="always")  # type: ignore[untyped-decorator]
def _add(total: Floats, factor: float, vector: Floats) -> None:
    for column in range(len(total)):
        total[column] += factor * vector[column]


@njit(cache=True, nogil=True, inline="always")  # type: ignore[untyped-decorator]
def _blend(total: Floats, keep: float, vector: Floats, factor: float) -> None:
    for column in range(len(total)):
        total[column] = keep * total[column] + factor * vector[column]
