"""The top eigenpairs of a large symmetric matrix, by Chebyshev-filtered subspace iteration.

The block is wider than the number of pairs wanted, so every copy of a repeated eigenvalue is
found, and memory stays at two blocks however slowly it converges (Zhou et al., 2006).
"""

from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Hashes
from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConvergenceError
from graphembed_service.numerics.blocks import column_squares
from graphembed_service.numerics.canonical import canonical_basis
from graphembed_service.numerics.chebyshev import filter_steps, growth_rate
from graphembed_service.numerics.linear_map import ImplicitMap
from graphembed_service.numerics.random import keyed_noise
from graphembed_service.numerics.row_kernel import PANEL_WIDTH
from graphembed_service.numerics.shift_invert import ShiftInverted, separator_size
from graphembed_service.numerics.subspace import Subspace

_DENSE_ROWS = 500
_TRUST = 30
_MOST_PASSES = 150
_MOST_DEGREE = 2000
# An implicit matrix cannot be factorised when products make slow progress. Up to this size it
# is formed instead; a larger one gets this many products.
_FORMED_ROWS, _MOST_IMPLICIT_PRODUCTS = 6000, 20_000
# The smallest residuals worth asking of each route.
_FLOAT32_FLOOR, _PRODUCTS_FLOOR, _FACTORS_FLOOR = 1e-6, 1e-9, 1e-13


@dataclass(frozen=True)
class Eigenpairs:
    values: Floats
    vectors: Floats
    stopped: str


def top_eigenpairs(
    matrix: csr_array | ImplicitMap,
    count: int,
    *,
    known: Floats,
    hashes: Hashes,
    seed: int,
    tolerance: float,
    context: Context,
    guess: Floats | None = None,
) -> Eigenpairs:
    """Return the `count` largest eigenpairs of S after the `known` ones, largest first.

    S is symmetric with eigenvalues in [-1, 1], and `known` holds orthonormal eigenvectors of
    eigenvalue 1. Each residual |Sv - λv| ends below `tolerance` times the distance from 1 to the
    last eigenvalue returned, or ConvergenceError is raised. `guess` has up to `count` columns
    that nearly span the answer.
    """
    n_known = known.shape[1]
    width = -(-(count + max(8, count // 5)) // PANEL_WIDTH) * PANEL_WIDTH
    size, passes = matrix.shape[0], None
    if size > max(_DENSE_ROWS, 3 * width):
        start = keyed_noise(hashes, width, seed, "start")
        if guess is not None:
            # Some noise stays, from which an eigenvector that the guess lacks can grow.
            lengths = np.maximum(np.sqrt(column_squares(guess)), 1e-30)
            start[:, : guess.shape[1]] += guess * (_TRUST * size**0.5 / lengths).astype(guess.dtype)
        subspace = Subspace(matrix, known, start)
        if guess is not None:
            subspace.extract()
        can_form = isinstance(matrix, ImplicitMap) and size <= _FORMED_ROWS
        iteration = _Iteration(subspace, n_known + count, tolerance)
        with suppress(ConvergenceError) if can_form else nullcontext():
            passes = iteration.converge(_most_products(matrix, width), context)
    if passes is None:
        # The known vectors are pushed below the spectrum, to be told from ones just under 1.
        values, vectors = np.linalg.eigh(matrix.toarray() - 3 * known @ known.T)
        values, vectors = values[n_known:][::-1], vectors[:, n_known:][:, ::-1]
        stopped = "solved exactly"
    else:
        stopped = f"residuals within tolerance after {passes} passes"
        wanted = slice(n_known, n_known + count)
        values, vectors = subspace.values[wanted], subspace.vectors[:, wanted]
    basis = canonical_basis(1 - values, vectors, count, hashes, seed)
    return Eigenpairs(values[:count], basis, stopped)


def _most_products(matrix: csr_array | ImplicitMap, width: int) -> float:
    if not isinstance(matrix, ImplicitMap):
        return np.inf
    if (size := matrix.shape[0]) > _FORMED_ROWS:
        return _MOST_IMPLICIT_PRODUCTS
    # About as many as take the time of a dense solution.
    return size**3 / (width * (matrix.work + 20 * size))


class _Iteration:
    """Chooses each pass's filter, precision and route from what the last pass showed."""

    def __init__(self, subspace: Subspace, count: int, tolerance: float) -> None:
        self.subspace, self.count, self.tolerance = subspace, count, tolerance
        self.inverse: ShiftInverted | None = None
        self.products = 0

    @property
    def last_value(self) -> float:
        return float(self.subspace.values[self.count - 1])

    @property
    def residual(self) -> float:
        return float(self.subspace.residuals[: self.count].max())

    @property
    def target(self) -> float:
        floor = _FACTORS_FLOOR if self.inverse else _PRODUCTS_FLOOR
        return max(self.tolerance * (1 - self.last_value), floor)

    def converge(self, most_products: float, context: Context) -> int:
        """Iterate until the wanted residuals meet the target; return the number of passes."""
        margin = gain = 0.0
        for passes in range(1, _MOST_PASSES + 1):
            before = self.residual
            # A block inside one cluster of eigenvalues shows no gap to cut at. Then the cut
            # stays where it worked, and is never nearer than the error is known to lie.
            spread = self.last_value - self.subspace.values[-1]
            kept = margin if gain > 100 and spread < before / 100 else 0.0
            margin = max(spread, kept, before / 4 if passes > 2 else 1e-6)
            cut = max(self.last_value - margin, (self.last_value - 1) / 2)
            # Rounding, or a locked column's error, can hold the others back: remove both.
            stalled = passes > 3 and gain < 1.1
            if stalled:
                self.subspace.use_double_precision()
            self._filter(cut, lock_below=0.0 if stalled else 0.3 * self.target)
            self.subspace.extract()
            if self.residual <= self.target:
                return passes
            if self.products > most_products:
                break
            gain = before / self.residual
            context.progress(np.log(self.residual) / np.log(self.target), 1)
        raise ConvergenceError(
            f"The eigensolver stopped at a residual of {self.residual:.1e}, above its target of "
            f"{self.target:.1e}. Raise the method's tolerance, or narrow the range of the weights."
        )

    def _filter(self, cut: float, lock_below: float) -> None:
        subspace, value = self.subspace, self.last_value
        effort = float(np.arccosh(max(1.5 * self.residual / self.target, 2)))
        inverts = self.inverse is not None or self._factorising_pays(
            effort / growth_rate(value, cut)
        )
        if inverts or self.target < _FLOAT32_FLOOR:
            subspace.use_double_precision()
        if inverts:
            shift = max((1 - value) / 2, _FACTORS_FLOOR)
            if self.inverse is None or shift < self.inverse.shift / 4:
                self.inverse = ShiftInverted(subspace.matrix, shift)
            value, cut = self.inverse.spread(value), self.inverse.spread(cut)
        needed = int(effort / max(growth_rate(value, cut), 1e-9)) + 1
        degree = min(needed, subspace.safe_degree(cut), 20 if inverts else _MOST_DEGREE)
        self.products += degree
        subspace.lock(lock_below)
        operator = self.inverse or subspace.operator
        operator.recur(subspace.active, filter_steps(cut, degree), out=subspace.active)

    def _factorising_pays(self, degree: float) -> bool:
        if isinstance(self.subspace.matrix, ImplicitMap):
            return False
        # A pass of solves costs about 150 products on a path, and more as the separators grow.
        if degree < 150 or 1 - self.last_value > 1e-2:
            return False
        fits = self._separator <= 2000 or self._separator**2 <= 10 * self.subspace.matrix.nnz
        return fits and degree > 150 + 3 * self._separator

    @cached_property
    def _separator(self) -> int:
        return separator_size(self.subspace.matrix)
