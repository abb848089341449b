"""Dense work on tall blocks (a row for each node), in runs of rows on all cores or workers."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Integers, slices
from graphembed_service.numerics.row_kernel import PANEL_WIDTH
from graphembed_service.numerics.shards import Shards, gathered, new_block, runs_of
from graphembed_service.numerics.team import team_for
from graphembed_service.numerics.threads import parallel_map

type OfRows = Callable[[slice], Floats]

_MOST_PARTIAL_SUMS = 64


def sum_over_rows(term: OfRows, n_rows: int) -> Floats:
    """Return the float64 sum of `term(rows)` over runs of rows, always added in one order."""
    if team := team_for(n_rows):
        first, *rest = team.each(n_rows, lambda rows: partial(_sum, term, rows))
        return sum(rest, first)
    return _sum(term, slice(0, n_rows))


def map_rows(compute: OfRows, out: Floats) -> Floats:
    """Fill `out` with `compute(rows)` for each run of its rows."""
    if isinstance(out, Shards):
        out.team.each(len(out), lambda rows: partial(_fill, compute, out, rows))
    elif team := team_for(len(out)):
        parts = team.each(len(out), lambda rows: partial(parallel_map, compute, runs_of(rows)))
        np.concatenate([run for runs in parts for run in runs], out=out)
    else:
        _fill(compute, out, slice(0, len(out)))
    return out


def change_columns(change: Callable[[Floats], object], block: Floats) -> None:
    """Apply work that needs whole columns, and changes them in place."""
    if not isinstance(block, Shards):
        change(block)
        return
    for columns in slices(block.shape[1], PANEL_WIDTH):
        change(part := gathered(block[:, columns]))
        block[: len(block), columns] = part


def gram(left: Floats, right: Floats) -> Floats:
    """Return leftᵀ right."""
    return sum_over_rows(lambda rows: left[rows].T @ right[rows], len(left))


def times(block: Floats, small: Floats, out: Floats | None = None) -> Floats:
    """Return the block times a small matrix. `out` may be the block itself."""
    small = small.astype(block.dtype)
    if out is None:
        out = new_block(len(block), small.shape[1], block.dtype)
    return map_rows(lambda rows: block[rows] @ small, out)


def mix(weights: csr_array, block: Floats) -> Floats:
    """Return a sparse matrix of few rows times the block."""
    if not isinstance(block, Shards):
        return weights @ block

    def work_for(rows: slice) -> Callable[[], Floats]:
        own = weights[:, rows]
        return lambda: own @ block[rows]

    return sum(block.team.each(len(block), work_for))


def row_norms(block: Floats) -> Floats:
    if isinstance(block, Shards):
        return map_rows(lambda rows: row_norms(block[rows]), np.empty(len(block), block.dtype))
    return np.sqrt(np.einsum("ij,ij->i", block, block))


def column_squares(block: Floats) -> Floats:
    """Return each column's squared length."""
    return sum_over_rows(lambda rows: np.einsum("ij,ij->j", block[rows], block[rows]), len(block))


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
    centres = mix(csr_array((shares, (pieces, np.arange(len(pieces))))), vectors)
    spokes = map_rows(
        lambda rows: row_norms(vectors[rows] - centres[pieces[rows]]), np.empty(len(pieces))
    )
    radii = np.zeros(len(sizes))
    np.maximum.at(radii, pieces, spokes)
    return centres, radii


def _sum(term: OfRows, rows: slice) -> Floats:
    runs = runs_of(rows)

    def add_up(group: slice) -> Floats:
        first, *rest = runs[group]
        total = term(first).astype(np.float64)
        for run in rest:
            total += term(run)
        return total

    first, *rest = parallel_map(add_up, slices(len(runs), -(-len(runs) // _MOST_PARTIAL_SUMS)))
    return sum(rest, first)


def _fill(compute: OfRows, out: Floats, rows: slice) -> None:
    def fill(run: slice) -> None:
        out[run] = compute(run)

    parallel_map(fill, runs_of(rows))
