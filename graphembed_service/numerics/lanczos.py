"""The largest eigenpairs of a symmetric matrix whose spectrum is not known in advance.

Block Lanczos with thick restarts (Wu and Simon, 2000). Unlike a Chebyshev filter it needs no
bounds, is not slowed by one eigenvalue far above the rest, and takes few products, which
matters where each is a long series.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from graphembed_service.core.arrays import Floats, Hashes
from graphembed_service.core.errors import ConvergenceError
from graphembed_service.numerics.blocks import gram, sum_over_rows, times
from graphembed_service.numerics.eigensolver import Eigenpairs
from graphembed_service.numerics.linear_map import Product
from graphembed_service.numerics.random import keyed_noise
from graphembed_service.numerics.row_kernel import PANEL_WIDTH

_MOST_CHECKS = 1000
# The smallest residuals worth asking of each precision, as shares of the matrix's norm.
_FLOAT32_FLOOR, _FLOAT64_FLOOR = 3e-7, 1e-13


def basis_width(count: int, block: int = PANEL_WIDTH) -> int:
    """Return how many tall columns the solver holds."""
    return _kept(count) + block * max(4, count // block)


def _kept(count: int) -> int:
    return count + max(16, count // 4)


@dataclass(frozen=True)
class Lanczos:
    seed: int
    tolerance: float
    progress: Callable[[float, float], None]

    def largest(self, multiply: Product, count: int, hashes: Hashes, least: float) -> Eigenpairs:
        """Return the `count` largest eigenpairs, largest first, or raise ConvergenceError.

        Each residual ends below `tolerance` times its eigenvalue, or times the share `least` of
        the norm if that is more. The matrix must have at least twice `basis_width` rows.
        """
        block = PANEL_WIDTH
        dtype: DTypeLike = np.float32
        krylov = _Krylov(multiply, count, block, dtype, hashes, self.seed)
        for _ in range(_MOST_CHECKS):
            values, residuals = krylov.advance()
            norm = krylov.norm
            targets = self.tolerance * np.maximum(np.abs(values), least * norm)
            excess = float(np.max(residuals / np.maximum(targets, _FLOAT64_FLOOR * norm + 1e-300)))
            too_fine = dtype is np.float32 and targets.min() < _FLOAT32_FLOOR * norm
            # Early values are far too low, so only a full basis shows what precision is needed.
            if too_fine and (excess <= 1 or krylov.is_full):
                dtype = np.float64
            elif excess > 1:
                self.progress(max(0, 1 + np.log(excess) / np.log(self.tolerance)), 1)
                continue
            elif self._may_lack_copies(values, block):
                block = min(2 * block, count)
            else:
                stopped = f"residuals within tolerance after {krylov.steps} steps"
                return Eigenpairs(values, krylov.ritz_vectors(count), stopped)
            krylov = _Krylov(multiply, count, block, dtype, hashes, self.seed)
        raise ConvergenceError(
            f"The eigensolver stopped at residuals {excess:.1f} times their target. Raise the "
            "method's tolerance, or narrow the range of the weights."
        )

    def _may_lack_copies(self, values: Floats, block: int) -> bool:
        """A block finds no more copies of an eigenvalue than it has columns."""
        firsts, lasts = values[: max(len(values) - block, 0)], values[block - 1 : -1]
        margins = self.tolerance * np.abs(firsts)
        return bool(np.any((firsts - lasts < margins) & (lasts - max(values[-1], 0) > margins)))


class _Krylov:
    """An orthonormal basis V and T = VᵀSV, such that SV - VT is zero but for its last block."""

    def __init__(
        self, multiply: Product, count: int, block: int, dtype: DTypeLike, hashes: Hashes, seed: int
    ) -> None:
        self._multiply, self._count, self._block = multiply, count, block
        self._hashes, self._seed, self._draws = hashes, seed, 0
        width = min(basis_width(count, block), len(hashes) - block)
        self._basis = np.empty((len(hashes), width), dtype)
        self._projected = np.zeros((width, width))
        self._filled = self._restarted_at = self.steps = 0
        self.norm = 0.0
        self._values: Floats = np.empty(0)
        self._rotation: Floats = np.empty((0, 0))
        # Starting within the matrix's range gives nodes with equal rows equal coordinates.
        self._next = multiply(self._noise(block).astype(dtype, copy=False))
        self._next_products = gram(self._next, self._next)

    @property
    def is_full(self) -> bool:
        return self._filled + self._block > self._basis.shape[1]

    def advance(self) -> tuple[Floats, Floats]:
        """Widen the basis, and return the wanted Ritz values and their residuals."""
        if self.is_full:
            kept = _kept(self._count)
            self.ritz_vectors(kept)
            self._projected[:kept, :kept] = np.diag(self._values[:kept])
            self._filled = self._restarted_at = kept
        self._extend()
        # Diagonalising T after every step would cost a short matrix more than a step too many.
        is_short = len(self._basis) < self._basis.shape[1] ** 2 / 16
        while not self.is_full and (is_short or self._filled < self._count + 2 * self._block):
            self._extend()
        values, rotation = np.linalg.eigh(self._projected[: self._filled, : self._filled], "U")
        self._values, self._rotation = values[::-1], rotation[:, ::-1]
        self.norm = max(self.norm, values[-1], -values[0])
        tail = self._rotation[-self._block :, : self._count]
        squares = np.einsum("ij,ij->j", tail, self._next_products @ tail)
        return self._values[: self._count], np.sqrt(np.abs(squares))

    def ritz_vectors(self, count: int) -> Floats:
        """Overwrite the start of the basis with them."""
        basis = self._basis[:, : self._filled]
        return times(basis, self._rotation[:, :count], out=basis[:, :count])

    def _extend(self) -> None:
        start, stop = self._filled, self._filled + self._block
        basis = self._basis[:, :stop]
        basis[:, start:] = newest = self._orthonormalize(self._next, self._next_products)
        self._next, self._filled, self.steps = self._multiply(newest), stop, self.steps + 1
        # The recurrence removes the large terms, and a pass over the whole basis the rounding.
        first = 0 if start == self._restarted_at else start - self._block
        large = gram(basis[:, first:], self._next)
        small = _subtract(self._next, basis[:, first:], large, then=basis)
        self._next_products = _subtract(self._next, basis, small, then=self._next)
        self._projected[:stop, start:stop] = small
        self._projected[first:stop, start:stop] += large
        self.norm = max(self.norm, float(np.abs(large).max()))

    def _orthonormalize(self, block: Floats, products: Floats) -> Floats:
        """Whiten a block that is orthogonal to the basis; noise replaces directions it lacks."""
        basis, precision = self._basis[:, : self._filled], np.finfo(block.dtype).eps
        rounding = float(precision * self.norm) ** 2
        for _ in range(8):
            variances, axes = np.linalg.eigh(products)
            floor = max(precision * variances[-1], rounding, 1e-60)
            times(block, axes / np.sqrt(np.maximum(variances, floor)), out=block)
            if variances[0] > max(variances[-1] / 100, 1e4 * rounding):
                break
            if lost := int(np.count_nonzero(np.abs(variances) < precision * floor + rounding)):
                weakest = np.argsort(np.abs(variances))[:lost]
                block[:, weakest] = self._noise(lost) / np.sqrt(len(block))
            products, rounding = _subtract(block, basis, gram(basis, block), then=block), 0.0
        return block

    def _noise(self, width: int) -> Floats:
        self._draws += 1
        return keyed_noise(self._hashes, width, self._seed, f"lanczos {self._draws}")


def _subtract(block: Floats, basis: Floats, shares: Floats, then: Floats) -> Floats:
    """Take `basis` `shares` from the block and return `then`ᵀ block, in one pass over memory."""
    shares = shares.astype(block.dtype)

    def term(rows: slice) -> Floats:
        block[rows] -= basis[rows] @ shares
        return then[rows].T @ block[rows]

    return sum_over_rows(term, len(block))
