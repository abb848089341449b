"""The leading singular vectors of a tall matrix that is only ever seen a few columns at a time."""

import numpy as np

from graphembed_service.core.arrays import Floats, Hashes, Integers
from graphembed_service.numerics.blocks import gram, times
from graphembed_service.numerics.canonical import canonical_basis
from graphembed_service.numerics.shards import new_block


class StreamingSVD:
    """Keeps U Σ of the columns so far, cut to a little more than the rank wanted (Brand, 2002).

    Fill the block that `next_columns` returns, then call `absorb`.
    """

    def __init__(self, n_rows: int, rank: int, batch: int) -> None:
        self._rank = rank
        # The spare directions let one that starts weak gather strength from later columns.
        self._most_kept = rank + max(32, rank // 2)
        self._memory = new_block(n_rows, min(self._most_kept, n_rows) + batch)
        self._squares: Floats = np.empty(0)
        self._filled = 0
        self._energy = 0.0

    def next_columns(self, count: int) -> Floats:
        self._filled = len(self._squares) + count
        return self._memory[:, len(self._squares) : self._filled]

    def absorb(self) -> None:
        kept, block = len(self._squares), self._memory[:, : self._filled]
        products = gram(block, block)
        self._energy += float(np.trace(products[kept:, kept:]))
        squares, axes = np.linalg.eigh(products)
        self._squares = squares[::-1][: self._most_kept]
        times(block, axes[:, ::-1][:, : self._most_kept], out=block[:, : len(self._squares)])

    def left_factor(self, hashes: Hashes, seed: int) -> tuple[Floats, float]:
        """Return U √Σ, and the share of the matrix's squared norm that this rank leaves out."""
        if not len(squares := self.squares):
            return np.zeros((len(hashes), 1), np.float32), 0.0
        factor = left_factor(squares, self._memory, self._rank, hashes, seed)
        return factor, max(0.0, 1 - float(squares[: self._rank].sum()) / self._energy)

    @property
    def squares(self) -> Floats:
        """Σ², of the spare directions too."""
        # Below this share of the largest, a float32 Gram matrix holds only rounding.
        return self._squares[self._squares > 1e-7 * self._squares[0]]

    def mixed_factor(
        self, axes: Floats, rows: Integers | slice = slice(None)
    ) -> tuple[Floats, float]:
        """Return U √Σ times orthonormal `axes`, which may draw on the spare directions, and the
        share of the squared norm that they leave out."""
        squares = self.squares[: len(axes), None]
        factor = times(self._memory[rows, : len(axes)], squares**-0.25 * axes)
        return factor, max(0.0, 1 - float(np.sum(squares * axes**2)) / self._energy)


def left_factor(squares: Floats, scaled: Floats, rank: int, hashes: Hashes, seed: int) -> Floats:
    """Return up to `rank` columns of U √Σ in a canonical basis, given Σ² > 0 and U Σ."""
    rank = min(rank, len(squares))
    factor = canonical_basis(squares, scaled, rank, hashes, seed)
    factor *= (squares[:rank] ** -0.25).astype(factor.dtype)
    return factor
