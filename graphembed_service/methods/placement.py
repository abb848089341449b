"""Puts components that were embedded apart into one space, changing no distance within any."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from graphembed_service.core.arrays import Floats, Hashes, slices
from graphembed_service.core.embedding import OFFSET_AXES, Fit, Geometry
from graphembed_service.numerics.blocks import row_norms
from graphembed_service.numerics.random import keyed_noise
from graphembed_service.numerics.shards import new_block
from graphembed_service.numerics.team import LOCAL_ROWS

# A component with more nodes has near neighbours of its own wherever it is turned to.
_SMALL = 200
_ROOMY_DIMENSIONS = 32
_NUMBERS_PER_BATCH = 4_000_000


def place_by_direction(
    fits: list[Fit], hashes: Hashes, dimensions: int, seed: int, others: int = 0
) -> Floats:
    """Stack the components' vectors, for comparing by cosine or inner product.

    The largest stays where it is, unless it is small or one of many. Each other one is turned
    to random axes of its own, where strangers have cosines near 0. A small one is also moved
    away from the origin, so that its nodes point the same way. `others` counts the components
    that the space holds already.
    """
    sizes = [len(fit.vectors) for fit in fits]
    sides = 1 + fits[0].halves
    length = dimensions // sides
    placed, done, row = new_block(sum(sizes), sides * length), 0, 0
    if not others and largest_stays(sizes):
        done, row = 1, sizes[0]
        _pad(fits[0], placed, slice(0, row), length)
    reach = offset_reach(len(fits) + others, min(length, OFFSET_AXES))
    parts = [
        fit.vectors if fit.halves == fits[0].halves else np.zeros((1, 2), np.float32)
        for fit in fits
    ]
    rows_per_batch = min(LOCAL_ROWS, _NUMBERS_PER_BATCH // dimensions)
    for (size, columns), run in groupby(part.shape for part in parts[done:]):
        count, width = len(list(run)), columns // sides
        for batch in slices(count, max(1, rows_per_batch // size)):
            chosen = slice(done + batch.start, done + batch.stop)
            axes = random_axes(hashes[chosen], min(width + 1, length), length, seed)
            offsets = np.zeros_like(axes[:, -1:])
            if sides * size <= _SMALL or length < _ROOMY_DIMENSIONS:
                radii = np.array([row_norms(part).max() or 1 for part in parts[chosen]])
                # Along a spare axis, where there is one, the offset adds the same to every product.
                offsets += reach * radii[:, None, None] * axes[:, -1:]
            for rows in slices(size, rows_per_batch):
                stack = np.stack([part[rows] for part in parts[chosen]])
                # As two points of one space, a node's halves turn together and keep their products.
                moved = stack.reshape(len(stack), -1, width) @ axes[:, :width] + offsets
                moved = moved.reshape(-1, sides * length)
                placed[row : row + len(moved)] = moved
                row += len(moved)
        done += count
    return placed


def largest_stays(sizes: Sequence[int]) -> bool:
    return sizes[0] > _SMALL or sizes[0] > max(50, sum(sizes) / 2)


def _pad(fit: Fit, out: Floats, rows: slice, length: int) -> None:
    """Copy the vectors, or each of their halves, to the start of its `length` columns."""
    width = fit.vectors.shape[1] // (1 + fit.halves)
    for side in range(1 + fit.halves):
        part = fit.vectors[:, side * width : (side + 1) * width]
        out[rows, side * length : side * length + width] = part


def fill_out(fit: Fit, geometry: Geometry, hashes: Hashes, dimensions: int, seed: int) -> Floats:
    """Pad to the configured length, and nudge rows off the origin, which Neo4j does not index."""
    dtype = np.float64 if geometry is Geometry.HYPERBOLIC else np.float32
    full = new_block(len(hashes), dimensions, dtype)
    _pad(fit, full, slice(None), dimensions // 2)
    norms = row_norms(full)
    typical = np.median(norms) or norms.max() or 1
    if (at_origin := norms < 1e-7 * typical).any():
        nudge = keyed_noise(hashes[at_origin], dimensions, seed, "nudge")
        full[at_origin] = nudge * (1e-7 * typical / row_norms(nudge))[:, None]
    return full


def offset_reach(count: int, dimensions: int) -> float:
    """Return how many of its own radii a component moves, so that few components overlap."""
    # One direction in 200 has another of `count` random directions within about this angle.
    angle = (0.005 / count) ** (1 / max(dimensions - 1, 1))
    return min(2.5 / angle, 100)  # Further out, float32 would blur the component itself.


def random_axes(hashes: Hashes, count: int, dimensions: int, seed: int) -> Floats:
    """Return `count` orthonormal rows for each hash. The last one suits an offset."""
    noise = keyed_noise(hashes, count * dimensions, seed, "axes").reshape(-1, count, dimensions)
    noise[:, 0, :-OFFSET_AXES] = 0
    axes, triangle = np.linalg.qr(noise.transpose(0, 2, 1))
    # QR would make every first axis start with a negative number.
    signs = np.sign(np.diagonal(triangle, axis1=1, axis2=2))
    return (axes.transpose(0, 2, 1) * signs[:, :, None])[:, ::-1]
