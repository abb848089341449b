"""Classical scaling: the points whose inner products are nearest to B = -½ J D² J.

D² holds the squared dissimilarities and J subtracts the mean (Torgerson, 1952).
"""

from collections.abc import Callable

import numpy as np

from graphembed_service.core.arrays import Floats, Hashes, Integers
from graphembed_service.core.context import Context
from graphembed_service.core.errors import ConvergenceError
from graphembed_service.numerics.blocks import gram, map_rows, times
from graphembed_service.numerics.canonical import canonical_basis
from graphembed_service.numerics.dense import dense_top
from graphembed_service.numerics.random import keyed_noise

_DENSE_ROWS = 1024
_TOLERANCE = 1e-6
_MOST_PASSES = 500
# Below this share of the largest, an eigenvalue is the rounding of a float32 table.
_NEGLIGIBLE = 3e-7


def landmark_scaling(
    table: Floats | Integers, landmarks: Integers, dimensions: int, hashes: Hashes, seed: int
) -> tuple[Floats, float]:
    """Scale the landmarks, and place all points by their distances to them.

    Row i and column i of the table are the same point, and `landmarks` picks columns. If it
    picks every point this is classical scaling; otherwise it is de Silva and Tenenbaum's (2004).
    Also returns the typical length of what the coordinates leave out of a point.
    """
    squares = np.square(table[landmarks[:, None], landmarks], dtype=np.float64)
    means = squares.mean(axis=0)
    values, vectors = dense_top((means + means[:, None] - squares - means.mean()) / 2)
    axes = _axes(values, vectors, dimensions, hashes[landmarks], seed)
    count = axes.shape[1]
    points = _triangulate(table, landmarks, means, values[:count], axes)
    rest = np.abs(values[count:])
    return points, float(rest[rest > _NEGLIGIBLE * values[0]].sum() / len(values)) ** 0.5


def classical_scaling(
    table: Floats | Integers, dimensions: int, hashes: Hashes, seed: int, context: Context
) -> Floats:
    """Return a column for each of B's largest positive eigenvalues; pivots are the landmarks."""
    pivots = table.shape[1]
    width = dimensions + max(8, dimensions // 4)
    if pivots <= max(_DENSE_ROWS, 6 * width):
        return landmark_scaling(table, np.arange(pivots), dimensions, hashes, seed)[0]

    def squares_times(block: Floats) -> Floats:
        return map_rows(
            lambda rows: np.square(table[rows], dtype=np.float64) @ block, np.empty_like(block)
        )

    def multiply(block: Floats) -> Floats:
        image = squares_times(block - block.mean(axis=0))
        return (image.mean(axis=0) - image) / 2

    start = keyed_noise(hashes[:pivots], width, seed, "start").astype(np.float64)
    values, vectors = _top_eigenpairs(multiply, start, dimensions, context)
    axes = _axes(values, vectors, dimensions, hashes[:pivots], seed)
    means = squares_times(np.full(pivots, 1 / pivots))
    return _triangulate(table, slice(None), means, values[: axes.shape[1]], axes)


def _triangulate(
    table: Floats | Integers, columns: Integers | slice, means: Floats, values: Floats, axes: Floats
) -> Floats:
    """Project each point's row of B on the eigenvectors; a landmark so gets its own row of V √Λ."""
    projection = (axes - axes.mean(axis=0)) / (-2 * np.sqrt(values))
    return map_rows(
        lambda rows: (np.square(table[rows, columns], dtype=np.float64) - means) @ projection,
        np.empty((len(table), len(values)), np.float32),
    )


def _axes(values: Floats, vectors: Floats, dimensions: int, hashes: Hashes, seed: int) -> Floats:
    count = min(dimensions, int(np.count_nonzero(values > _NEGLIGIBLE * values[0])))
    return canonical_basis(values, vectors, count, hashes, seed)


def _top_eigenpairs(
    multiply: Callable[[Floats], Floats], start: Floats, count: int, context: Context
) -> tuple[Floats, Floats]:
    """Block Lanczos with thick restarts, for a dense matrix with eigenvalues of both signs."""
    width = start.shape[1]
    basis = np.linalg.qr(start)[0]
    image = multiply(basis)
    for passes in range(_MOST_PASSES):
        values, rotation = dense_top(gram(basis, image))
        vectors = times(basis, rotation[:, :width])
        residuals = times(image, rotation[:, :width]) - vectors * values[:width]
        if np.linalg.norm(residuals[:, :count], axis=0).max() <= _TOLERANCE * values[0]:
            return values[:width], vectors
        if basis.shape[1] >= 5 * width:
            basis, image = (times(block, rotation[:, : 2 * width]) for block in (basis, image))
        for _ in range(2):  # The residuals of converged pairs are rounding, in any direction.
            residuals = np.linalg.qr(residuals - times(basis, gram(basis, residuals)))[0]
        basis, image = np.hstack([basis, residuals]), np.hstack([image, multiply(residuals)])
        context.progress(passes)
    raise ConvergenceError("Classical MDS did not converge. Set pivots, or use solver='stress'.")
