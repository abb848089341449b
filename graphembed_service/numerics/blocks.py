"""Dense work on tall blocks (a row for each node), in runs of rows on all cores."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Integers
from graphembed_service.numerics.threads import parallel_map, slices

_ROWS_PER_RUN = 1024
_MOST_PARTIAL_SUMS = 64


def sum_over_rows(term: Callable[[slice], Floats], n_rows: int) -> Floats:
    """Return the float64 sum of `term(rows)` over runs of rows, always added in one order."""
    runs = slices(n_rows, _ROWS_PER_RUN)

    def add_up(group: slice) -> Floats:
        first, *rest = runs[group]
        total = term(first).astype(np.float64)
        for rows in rest:
            total += term(rows)
        return total

    groups = slices(len(runs), -(-len(runs) // _MOST_PARTIAL_SUMS))
    first, *rest = parallel_map(add_up, groups)
    return sum(rest, first)


def map_rows(compute: Callable[[slice], Floats], out: Floats) -> Floats:
    """Fill `out` with `compute(rows)` for each run of its rows."""

    def fill(rows: slice) -> None:
        out[rows] = compute(rows)

    parallel_map(fill, slices(len(out), _ROWS_PER_RUN))
    return out


def gram(left: Floats, right: Floats) -> Floats:
    """Return leftᵀ right."""
    return sum_over_rows(lambda rows: left[rows].T @ right[rows], len(left))


def times(block: Floats, small: Floats, out: Floats | None = None) -> Floats:
    """Return the block times a small matrix. `out` may be the block itself."""
    small = small.astype(block.dtype)
    if out is None:
        out = np.empty((len(block), small.shape[1]), block.dtype)
    return map_rows(lambda rows: block[rows] @ small, out)


def row_norms(block: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", block, block))


def unit_rows(block: Floats) -> Floats:
    """Return the rows scaled to length 1; a zero row stays zero."""
    return add_unit_rows(block, 1, np.zeros_like(block))


def add_unit_rows(block: Floats, weight: float, total: Floats) -> Floats:
    """Add the block's rows, scaled to length `weight`, to `total`."""

    def add(rows: slice) -> Floats:
        norms = row_norms(block[rows])
        return total[rows] + block[rows] * (weight / np.where(norms > 0, norms, 1))[:, None]

    return map_rows(add, total)


def piece_balls(vectors: Floats, pieces: Integers) -> tuple[Floats, Floats]:
    """Return each piece's mean, and the distance from there to its farthest row."""
    sizes = np.bincount(pieces)
    shares = (1 / sizes[pieces]).astype(vectors.dtype)
    centres = csr_array((shares, (pieces, np.arange(len(pieces))))) @ vectors
    spokes = map_rows(
        lambda rows: row_norms(vectors[rows] - centres[pieces[rows]]), np.empty(len(pieces))
    )
    radii = np.zeros(len(sizes))
    np.maximum.at(radii, pieces, spokes)
    return centres, radii
