"""The factors of a given rank that are nearest to a matrix, in the sum of squares."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from graphembed_service.core.arrays import Floats, Hashes, Mask
from graphembed_service.numerics.blocks import gram, times
from graphembed_service.numerics.canonical import canonical_basis
from graphembed_service.numerics.dense import dense_top
from graphembed_service.numerics.eigensolver import Eigenpairs
from graphembed_service.numerics.lanczos import Lanczos, basis_width
from graphembed_service.numerics.linear_map import LinearMap, SparseMap
from graphembed_service.numerics.random import keyed_noise
from graphembed_service.numerics.row_kernel import PANEL_WIDTH

# A factor this much weaker than the first is not worth converging, and one far weaker is rounding.
_WEAK, _ROUNDING = 1e-4, 1e-6


@dataclass(frozen=True)
class Factors:
    """The matrix is near `source` `target`ᵀ. They have no column that would add nothing."""

    source: Floats
    target: Floats
    loss: float
    stopped: str


def symmetric_factors(matrix: LinearMap, rank: int, hashes: Hashes, solver: Lanczos) -> Factors:
    """Return V √Λ for the largest positive eigenvalues; ZZᵀ cannot express a negative one."""
    dense = matrix.toarray() if _is_small(matrix.shape[0], rank) else None
    pairs = solver.largest(matrix.multiply, rank, hashes, _WEAK) if dense is None else _all(dense)
    values, axes = _leading(pairs, rank, _ROUNDING, hashes, solver.seed)
    axes *= np.sqrt(values).astype(axes.dtype)
    loss = _loss(matrix, dense, axes, axes, values, hashes, solver.seed)
    return Factors(axes, axes, loss, pairs.stopped)


def two_factors(
    matrix: LinearMap, rank: int, row_hashes: Hashes, column_hashes: Hashes, solver: Lanczos
) -> Factors:
    """Return U √Σ and V √Σ from the truncated SVD, by the eigenvectors of the shorter side."""
    reverse = matrix.transposed()
    if turned := matrix.shape[0] > matrix.shape[1]:
        matrix, reverse, row_hashes, column_hashes = reverse, matrix, column_hashes, row_hashes
    dense = None
    if not _is_small(matrix.shape[0], rank):
        pairs = solver.largest(
            lambda block: matrix.multiply(reverse.multiply(block)), rank, row_hashes, _WEAK**2
        )
    elif isinstance(matrix, SparseMap) and not _is_small(matrix.shape[1], rank):
        pairs = _all((matrix.matrix @ matrix.matrix.T).toarray())
    else:
        dense = matrix.toarray()
        pairs = _all(dense @ dense.T)
    squares, source = _leading(pairs, rank, _ROUNDING**2, row_hashes, solver.seed)
    roots = (squares**0.25).astype(source.dtype)
    target = reverse.multiply(source / roots)
    source *= roots
    loss = _loss(matrix, dense, source, target, np.sqrt(squares), column_hashes, solver.seed)
    if turned:
        source, target = target, source
    return Factors(source, target, loss, pairs.stopped)


def two_sides(adjacency: csr_array) -> Mask | None:
    """Return one side of a connected, undirected graph if all its edges cross to the other."""
    # Two neighbours of the busiest node that are linked settle most graphs without a search.
    busiest = int(np.diff(adjacency.indptr).argmax())
    near = np.zeros(adjacency.shape[0], bool)
    near[adjacency.indices[adjacency.indptr[busiest] : adjacency.indptr[busiest + 1]]] = True
    if (adjacency @ near)[near].any():
        return None
    _, ancestors = breadth_first_order(adjacency, 0)
    ancestors[0] = 0
    odd = np.arange(len(ancestors)) > 0
    while ancestors.any():  # Each round doubles the steps towards node 0.
        odd, ancestors = odd ^ odd[ancestors], ancestors[ancestors]
    crosses = odd[adjacency.indices] != np.repeat(odd, np.diff(adjacency.indptr))
    return odd if crosses.all() else None


def _is_small(size: int, rank: int) -> bool:
    return size <= 2 * basis_width(rank) + PANEL_WIDTH


def _all(dense: Floats) -> Eigenpairs:
    return Eigenpairs(*dense_top(dense), "solved exactly")


def _leading(
    pairs: Eigenpairs, rank: int, least: float, hashes: Hashes, seed: int
) -> tuple[Floats, Floats]:
    """Return up to `rank` pairs above the share `least` of the first, in a canonical basis."""
    values = pairs.values[pairs.values > least * abs(pairs.values[0])]
    if not (rank := min(rank, len(values))):
        return values, np.zeros((len(hashes), 0))
    return values[:rank], canonical_basis(values, pairs.vectors, rank, hashes, seed)


def _loss(
    matrix: LinearMap,
    dense: Floats | None,
    source: Floats,
    target: Floats,
    values: Floats,
    hashes: Hashes,
    seed: int,
) -> float:
    if dense is not None:
        return float(np.sum((dense - source @ target.T) ** 2))
    if isinstance(matrix, SparseMap):
        return max(0.0, float(matrix.matrix.data @ matrix.matrix.data - values @ values))
    # What the factors miss of random vectors estimates what they miss of all (Hutchinson, 1989).
    probes = np.sign(keyed_noise(hashes, PANEL_WIDTH, seed, "loss")).astype(source.dtype)
    missed = matrix.multiply(probes) - times(source, gram(target, probes))
    return float(np.einsum("ij,ij->", missed, missed, dtype=np.float64)) / PANEL_WIDTH
