"""The principal components of a kernel between points: exact, or by Nyström's method."""

from dataclasses import dataclass

import numpy as np

from graphembed_service.core.arrays import Floats, Hashes, slices
from graphembed_service.core.context import Context
from graphembed_service.core.memory import require_memory
from graphembed_service.methods.kernels import Kernel
from graphembed_service.numerics.blocks import map_rows, sum_over_rows
from graphembed_service.numerics.canonical import canonical_basis
from graphembed_service.numerics.dense import dense_top
from graphembed_service.numerics.distinct import DistinctRows
from graphembed_service.numerics.random import draw

_EXACT_UP_TO = 2000
_LANDMARKS, _LANDMARKS_PER_COLUMN = 1024, 4
# Each partial sum is a square of the landmarks, so only a batch of them is held at a time.
_ROWS_PER_BATCH = 8192


@dataclass(frozen=True)
class Coordinates:
    """A row for each node, whose inner products are near the kernel."""

    vectors: Floats
    eigenvalues: Floats
    left_out: float | None
    """The sum of the positive eigenvalues that got no column, if it is known."""
    width: float | None
    stopped: str
    negative_share: float = 0
    """The clipped eigenvalues' share of the sum of all absolute values."""


def count_landmarks(size: int, columns: int, wanted: int | None) -> int:
    """Return how many points span the kernel. All of them give the exact result."""
    if wanted is None and size <= _EXACT_UP_TO:
        return size
    return min(wanted or max(_LANDMARKS, _LANDMARKS_PER_COLUMN * columns), size)


def principal_coordinates(
    kernel: Kernel, rows: DistinctRows, count: int, landmarks: int, seed: int, context: Context
) -> Coordinates:
    """Return up to `count` columns Z with ZZᵀ nearest to the centred kernel of all copies."""
    require_memory(
        (40 if landmarks == len(rows) else 160) * landmarks**2 + 12 * len(rows) * count,
        f"A kernel on {len(rows):,} points and {landmarks:,} landmarks",
        "Lower landmarks or dimensions.",
    )
    if kernel.width is None and kernel.degree == 1:
        # Centring would do the same, but lose the digits of points far from the origin.
        rows = DistinctRows(rows.values - rows.mean(), rows.hashes, rows.copies, rows.positions)
    diagonal = rows.copies @ kernel.pairs(rows.values, rows.values)
    if landmarks == len(rows):
        spectrum, vectors, mean = _exact(kernel, rows, count)
        stopped = "solved exactly"
    else:
        spectrum, vectors, mean = _nystrom(kernel, rows, count, landmarks, seed, context)
        stopped = f"solved by Nyström's method on {landmarks:,} landmarks"
    spectrum[spectrum < 1e-13 * diagonal] = 0
    kept, vectors = leading_axes(spectrum, vectors, count, rows.hashes, seed)
    left_out = max(float(diagonal - rows.copies.sum() * mean - kept.sum()), 0)
    return Coordinates(vectors, kept, left_out, kernel.width, stopped)


def leading_axes(
    values: Floats, vectors: Floats, count: int, hashes: Hashes, seed: int
) -> tuple[Floats, Floats]:
    """Keep up to `count` positive eigenvalues, which fall, and their vectors' canonical basis."""
    values = values[values > 0]
    if not (count := min(count, len(values))):
        return np.zeros(1), np.zeros((len(vectors), 1))
    return values[:count], canonical_basis(values / values[0], vectors, count, hashes, seed)


def _exact(kernel: Kernel, rows: DistinctRows, count: int) -> tuple[Floats, Floats, float]:
    """Return the eigenvalues, the coordinates along their vectors, and the kernel's mean."""
    matrix = kernel.matrix(rows.values, rows.values)
    shares, roots = rows.copies / rows.copies.sum(), np.sqrt(rows.copies)[:, None]
    means = matrix @ shares
    matrix -= means + means[:, None] - means @ shares
    values, vectors = dense_top(matrix * roots * roots.T, count)
    return values, vectors * np.sqrt(np.maximum(values, 0)) / roots, float(means @ shares)


def _nystrom(
    kernel: Kernel, rows: DistinctRows, count: int, size: int, seed: int, context: Context
) -> tuple[Floats, Floats, float]:
    """The same for C W⁺ Cᵀ, where C holds the kernel to the landmarks and W that among them
    (Williams and Seeger, 2001). Two passes over the points store neither C nor the kernel."""
    landmarks = rows.values[draw(rows.hashes, size, seed)]
    among = kernel.matrix(landmarks, landmarks)
    values, axes = np.linalg.eigh(among)
    # The covariance below squares the condition number.
    usable = values > 1e-10 * values[-1]
    whitening, near_mean = axes[:, usable] / np.sqrt(values[usable]), among.mean(axis=0)

    def moments(batch: slice) -> Floats:
        points, roots = rows.values[batch], np.sqrt(rows.copies[batch])[:, None]

        def term(run: slice) -> Floats:
            # A last column of ones makes the same product give the sums too.
            block = np.ones((len(points[run]), size + 1))
            np.subtract(kernel.matrix(points[run], landmarks), near_mean, out=block[:, :-1])
            block *= roots[run]
            return block.T @ block

        context.progress(batch.start, len(rows))
        return sum_over_rows(term, len(points))

    sums = sum(map(moments, slices(len(rows), _ROWS_PER_BATCH)), np.zeros(1))
    shift = sums[-1, :-1] / sums[-1, -1]
    scatter = sums[:-1, :-1] - sums[-1, -1] * np.outer(shift, shift)
    values, rotation = dense_top(whitening.T @ scatter @ whitening, count)
    mean, projection = near_mean + shift, whitening @ rotation
    vectors = map_rows(
        lambda run: (kernel.matrix(rows.values[run], landmarks) - mean) @ projection,
        np.empty((len(rows), len(values)), np.float32),
    )
    return values, vectors, float(np.sum((mean @ whitening) ** 2))
