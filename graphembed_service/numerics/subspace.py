"""A block of vectors that filters push towards a symmetric matrix's top eigenvectors."""

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats
from graphembed_service.numerics.blocks import gram, sum_over_rows, times
from graphembed_service.numerics.chebyshev import growth_rate
from graphembed_service.numerics.linear_map import ImplicitMap
from graphembed_service.numerics.product import SparseOperator


class Subspace:
    """Ritz pairs of a symmetric matrix S with eigenvalues in [-1, 1], largest first.

    The block starts with the `known` eigenvectors of eigenvalue 1. Its first `locked` columns,
    which include those, have converged and take no further part in the work.
    """

    def __init__(self, matrix: csr_array | ImplicitMap, known: Floats, start: Floats) -> None:
        self.matrix = matrix
        self.known = known
        self.locked = known.shape[1]
        self.vectors = np.hstack([known, start], dtype=start.dtype)
        self.operator = _operator(matrix, start.dtype)
        # What random vectors would give, without the cost of finding out.
        mean = 0 if isinstance(matrix, ImplicitMap) else matrix.diagonal().mean()
        self.values: Floats = np.full(self.vectors.shape[1], mean, np.float64)
        self.residuals: Floats = np.ones(self.vectors.shape[1])
        self.values[: self.locked], self.residuals[: self.locked] = 1, 0

    @property
    def active(self) -> Floats:
        return self.vectors[:, self.locked :]

    def lock(self, residual: float) -> None:
        """Lock the leading columns whose residuals are at most this."""
        self.locked = int(np.argmax(np.append(self.residuals[:-1], np.inf) > residual))

    def use_double_precision(self) -> None:
        if self.vectors.dtype != np.float64:
            self.operator = _operator(self.matrix, np.float64)
            self.vectors = self.vectors.astype(np.float64)
            self.locked = self.known.shape[1]
            self.vectors[:, : self.locked] = self.known
            self.extract()

    def safe_degree(self, cut: float) -> int:
        """Return the degree past which the top eigenvector would drown the others in rounding."""
        headroom = 1e6 if self.vectors.dtype == np.float32 else 1e10
        return max(1, int(np.arccosh(headroom) / growth_rate(1.0, cut)))

    def extract(self) -> None:
        """Replace the active columns by the Ritz vectors of their span (Rayleigh-Ritz)."""
        block = self.active
        whitening = self._condition()
        # I - S, because near the top of the spectrum it keeps the digits that S rounds away.
        image = self.operator.recur(block, [(-1, 1, 0)])
        gaps, rotation = np.linalg.eigh(whitening.T @ gram(block, image) @ whitening)
        times(block, whitening @ rotation, out=block)
        self.values[self.locked :] = 1 - gaps

        self.operator.recur(block, [(-1, 1, 0)], out=image)
        gaps = gaps.astype(block.dtype)

        def squared_residuals(rows: slice) -> Floats:
            residual = image[rows] - block[rows] * gaps
            return np.einsum("ij,ij->j", residual, residual)

        self.residuals[self.locked :] = np.sqrt(sum_over_rows(squared_residuals, len(block)))

    def _condition(self) -> Floats:
        """Make the active block well-conditioned, and return W such that block W is orthonormal.

        Whitening by the Gram matrix needs only products, but squares the condition number, so
        it is repeated until that is small (Stathopoulos and Wu, 2002).
        """
        block, done = self.active, self.vectors[:, : self.locked]
        precision = np.finfo(block.dtype).eps
        for _ in range(6):
            if self.locked:
                block -= times(done, gram(done, block))
            products = gram(block, block)
            scales = np.diag(products) ** -0.5
            variances, axes = np.linalg.eigh(products * np.outer(scales, scales))
            floor = precision * variances[-1]
            whitening = scales[:, None] * axes / np.sqrt(np.maximum(variances, floor))
            if variances[0] > variances[-1] / 100:
                break
            times(block, whitening, out=block)
        return whitening


def _operator(matrix: csr_array | ImplicitMap, dtype: DTypeLike) -> SparseOperator | ImplicitMap:
    return matrix if isinstance(matrix, ImplicitMap) else SparseOperator(matrix, dtype)
