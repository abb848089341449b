"""Puts components that were embedded apart into one Euclidean space, by translations alone."""

import numpy as np

from graphembed_service.core.arrays import Floats, Integers

# Even from a tiny cube next door a stranger is about 2.5 radii away; a relative at most 2.
_CELL_IN_RADII = 7.0
_MOST_AXES = 8
_FLOAT32_STEP = float(np.finfo(np.float32).eps)


def place_by_translation(parts: list[Floats], dimensions: int) -> Floats:
    """Stack the components' vectors so that a node is nearer to all of its own than to any other.

    Each is centred in a cube of its own. The first ends at the origin, unless float32 would then
    blur the smallest: those stay near the origin, where it is finest.
    """
    sizes = np.array([len(part) for part in parts])
    starts = np.cumsum(sizes) - sizes
    placed = np.zeros((sizes.sum(), dimensions), np.float32)
    radii = np.empty(len(parts))
    # Components of one shape share an array, which so is centred only once.
    centred: dict[int, tuple[Floats, float]] = {}
    for position, (part, start) in enumerate(zip(parts, starts.tolist(), strict=True)):
        if id(part) not in centred:
            centred[id(part)] = _centre(part)
        vectors, radii[position] = centred[id(part)]
        placed[start : start + len(part), : part.shape[1]] = vectors

    smallest = radii[radii > 0].min() if radii.any() else 1.0
    levels = np.ceil(np.log2(np.maximum(radii / smallest, 1)) - 0.01).astype(np.int64)
    axes = min(dimensions, _MOST_AXES)
    centres = _cube_centres(levels, axes) * (_CELL_IN_RADII * smallest)
    if _FLOAT32_STEP * np.abs(centres[0]).max() < 1e-3 * smallest:
        centres = centres - centres[0]
    placed[:, :axes] += np.repeat(centres, sizes, axis=0)
    return placed


def _centre(part: Floats) -> tuple[Floats, float]:
    vectors = part - part.mean(axis=0, dtype=np.float64).astype(part.dtype)
    return vectors, float(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64).max()) ** 0.5


def _cube_centres(levels: Integers, axes: int) -> Floats:
    """Give out cubes of side 2^level that do not overlap, the smallest nearest to the origin.

    Along the Z-order curve, each run of 2^axes cubes fills one cube of twice the side. So the
    cubes of one level can start where the curve leaves the last that smaller ones have entered.
    """
    centres = np.empty((len(levels), axes))
    used = previous = 0
    for level in np.unique(levels).tolist():
        members = np.flatnonzero(levels == level)
        first = -(-used >> axes * (level - previous))
        used, previous = first + len(members), level
        numbers, cells = np.arange(first, used), np.zeros((len(members), axes))
        for bit in range(used.bit_length()):
            cells[:, bit % axes] += (numbers >> bit & 1) << bit // axes
        centres[members] = (cells + 0.5) * 2.0**level
    return centres
