"""Puts components that were embedded apart into one space, changing no distance within any."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from graphembed_service.core.arrays import Floats, Hashes
from graphembed_service.core.embedding import OFFSET_AXES, Fit, Geometry
from graphembed_service.numerics.blocks import row_norms
from graphembed_service.numerics.random import keyed_noise
from graphembed_service.numerics.threads import slices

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
    stays, count = not others and largest_stays(sizes), len(fits) + others
    if not fits[0].halves:
        return _place([fit.vectors for fit in fits], hashes, dimensions, seed, stays, count)
    # As two points of one space, a node's halves turn together and keep their products.
    parts = [
        fit.vectors.reshape(2 * len(fit.vectors), -1)
        if fit.halves
        else np.zeros((2, 1), np.float32)
        for fit in fits
    ]
    return _place(parts, hashes, dimensions // 2, seed, stays, count).reshape(sum(sizes), -1)


def largest_stays(sizes: Sequence[int]) -> bool:
    return sizes[0] > _SMALL or sizes[0] > max(50, sum(sizes) / 2)


def _place(
    parts: list[Floats], hashes: Hashes, dimensions: int, seed: int, stays: bool, total: int
) -> Floats:
    placed = np.zeros((sum(map(len, parts)), dimensions), np.float32)
    done = row = 0
    if stays:
        done, row = 1, len(parts[0])
        placed[:row, : parts[0].shape[1]] = parts[0]
    reach = offset_reach(total, min(dimensions, OFFSET_AXES))
    for (size, width), run in groupby(part.shape for part in parts[done:]):
        count = len(list(run))
        for batch in slices(count, max(1, _NUMBERS_PER_BATCH // (size * dimensions))):
            chosen = slice(done + batch.start, done + batch.stop)
            stack = np.stack(parts[chosen])
            axes = random_axes(hashes[chosen], min(width + 1, dimensions), dimensions, seed)
            moved = stack @ axes[:, :width]
            if size <= _SMALL or dimensions < _ROOMY_DIMENSIONS:
                radii = np.linalg.norm(stack, axis=2).max(axis=1)
                # Along a spare axis, where there is one, the offset adds the same to every product.
                moved += (reach * np.where(radii > 0, radii, 1)[:, None] * axes[:, -1])[:, None]
            placed[row : row + len(stack) * size] = moved.reshape(-1, dimensions)
            row += len(stack) * size
        done += count
    return placed


def fill_out(fit: Fit, geometry: Geometry, hashes: Hashes, dimensions: int, seed: int) -> Floats:
    """Pad to the configured length, and nudge rows off the origin, which Neo4j does not index."""
    dtype = np.float64 if geometry is Geometry.HYPERBOLIC else np.float32
    full = np.zeros((len(hashes), dimensions), dtype)
    for side, part in enumerate(np.hsplit(fit.vectors, 2 if fit.halves else 1)):
        start = side * (dimensions // 2)
        full[:, start : start + part.shape[1]] = part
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
