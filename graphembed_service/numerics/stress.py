"""Stress, Σ (|z_i - z_j| - d_ij)², and its minimisation by majorisation with momentum.

A quadratic with the Laplacian V of the pairs as its matrix lies above the stress and touches it
at the current points, so the step V⁺ g to that quadratic's minimum never raises the stress
(de Leeuw, 1977). Here g is half the gradient.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Integers, slices
from graphembed_service.core.context import Context
from graphembed_service.numerics.sparse import structure
from graphembed_service.numerics.stress_kernels import advance, edge_pass, plane_pass, tiled_pass
from graphembed_service.numerics.threads import parallel_map

_WORK_PER_PIECE = 2_000_000
_MOST_PIECES = 32
_ROWS_PER_STEP = 16_384
# Errors of this share of the distances are rounding.
_EXACT = 1e-6


class Stress(Protocol):
    rates: Floats
    """The step is each row of what `evaluate` leaves in `gradient`, times its rate."""
    total: float
    """About Σ d_ij², the stress of points that are all in one place."""

    def evaluate(self, points: Floats, gradient: Floats) -> float: ...


class EdgeStress:
    """Stress over the entries of a symmetric sparse matrix with an empty diagonal.

    With a `pull`, an entry is only an upper bound, and a node's entries weigh that much at most.
    """

    def __init__(self, targets: csr_array, pull: float | None = None) -> None:
        degrees = np.diff(targets.indptr)
        weights = np.ones(len(degrees)) if pull is None else pull / degrees
        self.pull = pull or 0.0
        # V is at most twice its own diagonal, which so gives a quadratic above the stress too.
        self.rates: Floats = (0.5 / degrees).astype(np.float32)
        self.total = float(targets.data @ targets.data) / 2
        self._arrays = (
            *structure(targets),
            targets.data.astype(np.float32),
            weights.astype(np.float32),
            pull is not None,
        )
        self._pieces = _even_pieces(20 * degrees.astype(np.int64))

    def evaluate(self, points: Floats, gradient: Floats) -> float:
        gradient[:] = 0
        return self.add_to(points, gradient)

    def add_to(self, points: Floats, gradient: Floats) -> float:
        return sum(
            parallel_map(
                lambda rows: edge_pass(*self._arrays, points, *rows, gradient), self._pieces
            )
        )


class FullStress:
    """Stress over all pairs of a square table."""

    def __init__(self, table: Floats | Integers) -> None:
        size = len(table)
        self._table = table
        self.rates: Floats = np.full(size, 1 / size, np.float32)
        self.total = _sum_of_squares(table) / 2

    def evaluate(self, points: Floats, gradient: Floats) -> float:
        kernel, cost = _kernel(points)
        stress = 0.0
        for part, back in parallel_map(
            lambda rows: kernel(self._table, points, *rows, gradient),
            _even_pieces(np.arange(0, cost * len(points), cost)),
        ):
            stress += part
            gradient[: len(back)] += back
        return stress


class AnchoredStress:
    """Stress between the pivots, which stay where they are, and every other point.

    The table has a row for each point and a column for each pivot, and the pivots are the first
    points. If they could move they would gather in the middle with the rest in a ring around
    them, which fits these pairs well and all others badly.
    """

    def __init__(self, table: Floats | Integers, edges: EdgeStress | None = None) -> None:
        size, pivots = table.shape
        self._table, self._edges = table, edges
        stiffness = pivots + (2 * edges.pull if edges else 0)
        self.rates: Floats = np.full(size, 1 / stiffness, np.float32)
        self.total = _sum_of_squares(table[pivots:])

    def evaluate(self, points: Floats, gradient: Floats) -> float:
        kernel, cost = _kernel(points)
        size, pivots = self._table.shape
        stress = sum(
            parallel_map(
                lambda rows: kernel(
                    self._table, points, pivots + rows[0], pivots + rows[1], gradient
                )[0],
                _even_pieces(np.full(size - pivots, cost * pivots)),
            )
        )
        if self._edges:
            stress += self._edges.add_to(points, gradient)
        gradient[:pivots] = 0
        return stress


def estimate_stress(table: Floats | Integers, points: Floats) -> float:
    """Return the stress of the pairs that hold a pivot, scaled up to the number of all pairs."""
    size, pivots = table.shape
    spare = np.empty_like(points)
    stress = FullStress(table[:pivots]).evaluate(points[:pivots], spare)
    if pivots < size:
        stress += AnchoredStress(table).evaluate(points, spare)
    return stress * size * (size - 1) / (pivots * (2 * size - pivots - 1))


@dataclass(frozen=True)
class Descent:
    points: Floats
    passes: int
    converged: bool


def majorize(
    stress: Stress, start: Floats, tolerance: float, most_passes: int, context: Context
) -> Descent:
    """Descend from `start`, which is overwritten, until √(stress / total) falls by under
    `tolerance` in three passes running.

    Each step is taken from a point ahead of the last (Nesterov, 1983). If the stress is higher
    there, the momentum is dropped, so the points kept never get worse.
    """
    points, ahead, gradient = start, start.copy(), np.empty_like(start)
    runs = slices(len(points), _ROWS_PER_STEP)
    best, streak, calm = np.inf, 0, 0

    def step(rows: slice) -> None:
        momentum = (streak - 1) / (streak + 2)
        advance(ahead[rows], points[rows], gradient[rows], stress.rates[rows], momentum)

    for passes in range(1, most_passes + 1):
        value = (stress.evaluate(ahead, gradient) / stress.total) ** 0.5
        if value > best and streak > 1:
            ahead[:], streak = points, 0
            continue
        # One small gain proves little: it also comes just before the momentum overshoots.
        calm = calm + 1 if best - value <= tolerance else 0
        if calm == 3 or value <= _EXACT:
            return Descent(ahead, passes, True)
        best, streak = value, streak + 1
        parallel_map(step, runs)
        context.progress(passes)
    return Descent(points, most_passes, False)


def _kernel(points: Floats) -> tuple[Any, int]:
    """Return the pass that suits the points' width, and its relative cost for a pair."""
    width = points.shape[1]
    return (plane_pass, 1) if width == 2 else (tiled_pass, 2 + width // 8)


def _sum_of_squares(table: Floats | Integers) -> float:
    """Estimate it from some of the rows."""
    sample = table[:: 1 + len(table) // 256].astype(np.float64)
    return float(np.vdot(sample, sample)) * len(table) / len(sample)


def _even_pieces(work: Integers) -> list[tuple[int, int]]:
    """Cut rows into runs of equal work."""
    done = work.cumsum()
    count = min(int(done[-1]) // _WORK_PER_PIECE, _MOST_PIECES)
    if count < 2:
        return [(0, len(work))]
    cuts = np.searchsorted(done, np.arange(1, count) * (done[-1] / count))
    return list(pairwise(sorted({0, *cuts.tolist(), len(work)})))
