"""A matrix that need not be stored: it is known by its products with tall blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy.sparse import csr_array, diags_array

from graphembed_service.core.arrays import Floats, slices
from graphembed_service.core.errors import ConfigurationError
from graphembed_service.core.graph import entry_rows
from graphembed_service.numerics.panel_product import Step
from graphembed_service.numerics.product import SparseOperator
from graphembed_service.numerics.sparse import scale

type Product = Callable[[Floats], Floats]
"""Returns a new block of its argument's type, float32 or float64."""

# With so few numbers in a block, setting up the compiled product costs more than it saves.
_FEW_NUMBERS = 2048
# Multiplications that reading entries may take: some minutes' worth.
_MOST_READING = 2e12


@dataclass(frozen=True)
class ImplicitMap:
    """The square matrix diag(rows) K diag(columns), where K is known by its products.

    K's entries are of a size that suits float32, and the scalings carry the units.
    """

    forward: Product
    backward: Product
    """The product with Kᵀ. Passing `forward` itself says that K is symmetric."""
    rows: Floats
    columns: Floats
    work: float
    """About how many multiplications one column of a product takes."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    def multiply(self, block: Floats) -> Floats:
        image = self.forward(block * self.columns.astype(block.dtype)[:, None])
        image *= self.rows.astype(block.dtype)[:, None]
        return image

    def transposed(self) -> ImplicitMap:
        return ImplicitMap(self.backward, self.forward, self.columns, self.rows, self.work)

    def scaled(self, rows: Floats, columns: Floats) -> ImplicitMap:
        return replace(self, rows=self.rows * rows, columns=self.columns * columns)

    def plus_diagonal(self, diagonal: Floats) -> ImplicitMap:
        """For a symmetric map."""
        return symmetric_map(
            lambda block: self.multiply(block) + block * diagonal.astype(block.dtype)[:, None],
            len(diagonal),
            self.work,
        )

    def symmetric_part(self) -> ImplicitMap:
        if self.forward is self.backward and np.array_equal(self.rows, self.columns):
            return self
        reverse = self.transposed()
        return symmetric_map(
            lambda block: (self.multiply(block) + reverse.multiply(block)) / 2,
            len(self.rows),
            2 * self.work,
        )

    def row_sums(self) -> Floats:
        return self.multiply(np.ones((len(self.rows), 1)))[:, 0]

    def column_sums(self) -> Floats:
        return self.transposed().row_sums()

    def toarray(self) -> Floats:
        return self.multiply(np.eye(len(self.rows)))

    def recur(self, block: Floats, steps: Sequence[Step], out: Floats | None = None) -> Floats:
        """Run a three-term recurrence, as `SparseOperator.recur` does."""
        previous = current = block
        for a, b, c in steps:
            following = self.multiply(current)
            following *= float(a)
            following += float(b) * current
            if c:
                following += float(c) * previous
            previous, current = current, following
        if out is None:
            return current
        out[:] = current
        return out


class SparseMap:
    """A stored matrix of any shape, with the same interface."""

    def __init__(self, matrix: csr_array) -> None:
        self.matrix = matrix
        self.shape: tuple[int, int] = matrix.shape
        self._operators: dict[np.dtype, SparseOperator] = {}

    def multiply(self, block: Floats) -> Floats:
        if block.size <= _FEW_NUMBERS or block.shape[1] == 1:
            return (self.matrix @ block).astype(block.dtype, copy=False)
        if block.dtype not in self._operators:
            self._operators[block.dtype] = SparseOperator(self._square, block.dtype)
        if missing := max(self.shape) - len(block):
            block = np.vstack([block, np.zeros((missing, block.shape[1]), block.dtype)])
        return self._operators[block.dtype].multiply(block)[: self.shape[0]]

    def transposed(self) -> SparseMap:
        return SparseMap(self.matrix.T.tocsr())

    def scaled(self, rows: Floats, columns: Floats) -> SparseMap:
        return SparseMap(scale(self.matrix, rows, columns))

    def plus_diagonal(self, diagonal: Floats) -> SparseMap:
        return SparseMap(self.matrix + diags_array(diagonal))

    def row_sums(self) -> Floats:
        return self.matrix @ np.ones(self.shape[1])

    def column_sums(self) -> Floats:
        return np.ones(self.shape[0]) @ self.matrix

    def toarray(self) -> Floats:
        return self.matrix.toarray()

    @cached_property
    def _square(self) -> csr_array:
        """The matrix with empty rows or columns added, since the compiled product is square."""
        size, matrix = max(self.shape), self.matrix
        indptr = np.pad(matrix.indptr, (0, size - self.shape[0]), "edge")
        return csr_array((matrix.data, matrix.indices, indptr), shape=(size, size))


LinearMap = ImplicitMap | SparseMap


def symmetric_map(product: Product, size: int, work: float) -> ImplicitMap:
    return ImplicitMap(product, product, np.ones(size), np.ones(size), work)


def polynomial(matrix: csr_array, weights: Sequence[float], *, symmetric: bool) -> ImplicitMap:
    """Return the sum of `weights[k]` Mᵏ, from k = 0."""

    def product(base: csr_array) -> Product:
        operator = cache(lambda dtype: SparseOperator(base, dtype))
        return lambda block: operator(block.dtype).power_sum(block, weights)

    forward, ones = product(matrix), np.ones(matrix.shape[0])
    backward = forward if symmetric else product(matrix.T.tocsr())
    return ImplicitMap(forward, backward, ones, ones, (matrix.nnz + len(ones)) * len(weights))


def entries_at(
    matrix: LinearMap, pattern: csr_array, progress: Callable[[float, float], None]
) -> Floats:
    """Return the matrix's entries where the pattern has its own.

    An implicit map yields a whole row or column at a time. Each entry is read from its busier
    end, so a star takes one of each.
    """
    rows, columns = entry_rows(pattern), pattern.indices
    if isinstance(matrix, SparseMap):
        return matrix.matrix[rows, columns]
    size, values = pattern.shape[0], np.empty(pattern.nnz)
    counts = np.bincount(np.append(rows, columns), minlength=size)
    by_column, done = counts[columns] >= counts[rows], 0
    for side, chosen, read, other in (
        (matrix, np.flatnonzero(by_column), columns, rows),
        (matrix.transposed(), np.flatnonzero(~by_column), rows, columns),
    ):
        nodes, ranks = np.unique(read[chosen], return_inverse=True)
        if (work := len(nodes) * matrix.work) > _MOST_READING:
            raise ConfigurationError(
                f"Reading this similarity at {pattern.nnz:,} entries takes about {work:.0e} "
                "multiplications. Choose loss = 'all', which needs no single entries."
            )
        for run in slices(len(nodes), 64):
            batch, start = nodes[run], run.start
            units = np.zeros((size, len(batch)))
            units[batch, np.arange(len(batch))] = 1
            here = (ranks >= start) & (ranks < run.stop)
            values[chosen[here]] = side.multiply(units)[other[chosen[here]], ranks[here] - start]
            done += int(here.sum())
            progress(done, pattern.nnz)
    return values
