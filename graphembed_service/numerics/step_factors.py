"""Low-rank factors of a k-step matrix X that is held whole, or known by its products."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from graphembed_service.core.arrays import Floats, Hashes
from graphembed_service.numerics.blocks import column_squares, gram, row_norms, times
from graphembed_service.numerics.canonical import group_end
from graphembed_service.numerics.dense import dense_top
from graphembed_service.numerics.linear_map import Product
from graphembed_service.numerics.random import keyed_noise
from graphembed_service.numerics.row_kernel import PANEL_WIDTH
from graphembed_service.numerics.streaming_svd import left_factor

_MOST_PASSES = 100


@dataclass(frozen=True)
class StepFactors:
    """X is near `source` `target`ᵀ. They lack the columns whose singular value is 0."""

    source: Floats
    """U √Σ."""
    target: Floats | None
    """V √Σ, where it was asked for."""
    loss: float
    """The share of X's squared norm that is left out."""
    solver: str


def singular_values(source: Floats) -> Floats:
    """Return Σ from U √Σ, with 1 in place of 0 so that it can be divided by."""
    values = column_squares(source)
    return np.where(values > 0, values, 1).astype(source.dtype)


def factorize_dense(
    matrix: Floats, rank: int, hashes: Hashes, seed: int, *, both: bool
) -> StepFactors:
    """Return the best factors of this rank."""
    squares, axes = _leading_pairs(products := matrix @ matrix.T, rank)
    # Smaller ones are the rounding of the product, or of a logarithm that should be 0.
    real = np.flatnonzero(squares > max(1e-13 * squares[0], 1e-24))
    source: Floats = np.zeros((len(matrix), 0))
    loss = 0.0
    if len(real):
        squares = squares[real]
        source = left_factor(squares, axes[:, real] * np.sqrt(squares), rank, hashes, seed)
        loss = max(0.0, 1 - float(squares[:rank].sum() / np.trace(products)))
    target = matrix.T @ source / singular_values(source) if both else None
    return StepFactors(source, target, loss, "solved exactly")


def _leading_pairs(products: Floats, rank: int) -> tuple[Floats, Floats]:
    """Return at least `rank` of the top eigenpairs, and all that tie with the last."""
    values, axes = dense_top(products, rank + 8)
    is_whole = len(values) == len(products) or group_end(values, rank - 1) < len(values)
    return (values, axes) if is_whole else dense_top(products)


def factorize_products(
    forward: Product,
    backward: Product,
    rank: int,
    hashes: Hashes,
    seed: int,
    *,
    both: bool,
    tolerance: float,
    progress: Callable[[], None],
) -> StepFactors:
    """Return factors from products with X and Xᵀ, by subspace iteration (Halko et al., 2011).

    It stops when a pass adds less than `tolerance` to the squared norm that the factors explain.
    The products may overwrite their argument.
    """
    width = -(-(rank + max(8, rank // 4)) // PANEL_WIDTH) * PANEL_WIDTH
    squares, block = _orthonormalize(forward(keyed_noise(hashes, width, seed, "start")))
    if not len(squares):
        return StepFactors(block, block if both else None, 0.0, "solved exactly")
    explained, solver = 0.0, f"iterated to the limit of {_MOST_PASSES} passes"
    for _ in range(_MOST_PASSES):
        _, block = _orthonormalize(backward(block))
        squares, block = _orthonormalize(forward(block))
        before, explained = explained, float(squares[:rank].sum())
        progress()
        if explained - before <= tolerance * explained:
            solver = "iterated to the tolerance"
            break
    block *= np.sqrt(squares).astype(np.float32)
    source = left_factor(squares, block, rank, hashes, seed)
    values = singular_values(source)
    target = backward(source / values) if both else None

    # What the factors miss of random vectors estimates what they miss of X (Hutchinson, 1989).
    missed = forward(np.sign(keyed_noise(hashes, PANEL_WIDTH, seed, "loss")))
    missed -= times(source, gram(source, missed) / values[:, None])
    error = float(np.sum(row_norms(missed) ** 2, dtype=np.float64)) / PANEL_WIDTH
    return StepFactors(source, target, error / (error + explained), solver)


def _orthonormalize(block: Floats) -> tuple[Floats, Floats]:
    """Return the block's Σ² and, in its own memory, U, less what float32 cannot resolve."""
    squares, axes = np.linalg.eigh(gram(block, block))
    real = np.flatnonzero(squares > max(1e-6 * squares[-1], 1e-24))[::-1]
    whitening = axes[:, real] / np.sqrt(squares[real])
    return squares[real], times(block, whitening, out=block[:, : len(real)])
