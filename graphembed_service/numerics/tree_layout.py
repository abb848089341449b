"""A first placement in hyperbolic space, from a spanning forest.

Each node gets a cap: the directions within some chord of its own. The caps nest as the forest
nests the nodes. Seen from far out, a point at radius r is nearer than the origin to all that lies
within a chord of about 2 exp(-r / 2). With that chord as its cap, a node is near to all its
descendants and to little else. At half that radius, it is near to its children alone.
"""

import numpy as np
from numba import njit

from graphembed_service.core.arrays import Floats, Hashes, Integers, Mask
from graphembed_service.numerics.blocks import unit_rows
from graphembed_service.numerics.hyperbolic import (
    LARGEST_RADIUS,
    SMALLEST_RADIUS,
    PolarPoints,
    turn,
)
from graphembed_service.numerics.random import keyed_noise
from graphembed_service.numerics.spanning_forest import measure_subtrees

_WHOLE_SPHERE = 2.0
_SMALLEST_CAP = _WHOLE_SPHERE * np.exp(-10)
# A cap is at most this share of its parent's, and lies this far towards the parent's edge.
_SHRINK, _OFFSET = 0.7, 0.8
# Caps could share out their parent's area exactly, but strewn at random they need gaps.
_LEAST_POWER = 0.3


def tree_layout(
    parents: Integers, hashes: Hashes, dimensions: int, seed: int, *, ancestors_near: bool
) -> PolarPoints:
    """Place a forest whose nodes are in depth-first order."""
    directions = unit_rows(keyed_noise(hashes, dimensions, seed, "tree layout").astype(np.float64))
    sizes, heights = measure_subtrees(parents)
    if dimensions == 2:
        # A circle has no room for chance, so each subtree takes the arc of its run of nodes.
        middles = np.arange(len(sizes)) + sizes / 2 + directions[:, 0] / 4
        angles, caps = 2 * np.pi * middles / len(sizes), np.pi * sizes / len(sizes)
        directions = np.column_stack([np.cos(angles), np.sin(angles)])
    else:
        caps = _size_caps(parents, sizes, heights, max(_LEAST_POWER, 1 / (dimensions - 1)))
        _strew_caps(parents, caps, directions)
    radii = np.log(_WHOLE_SPHERE / caps) * (2 if ancestors_near else 1)
    return PolarPoints(np.clip(radii, SMALLEST_RADIUS, LARGEST_RADIUS), directions)


def graft(layout: PolarPoints, parents: Integers, last: Floats, known: Mask) -> PolarPoints:
    """Keep the known points, and hang the others on their parents as the layout does."""
    points = PolarPoints.from_ball(last)
    for node in np.flatnonzero(~known):
        radius, direction = layout.radii[node], layout.directions[node]
        if (parent := parents[node]) >= 0:
            radius += points.radii[parent] - layout.radii[parent]
            # A turn is longer the further out it is made.
            shrink = np.exp((layout.radii[parent] - points.radii[parent]) / 2)
            step = (direction - layout.directions[parent]) * min(shrink, 1)
            direction = points.directions[parent] + step
        points.radii[node] = np.clip(radius, SMALLEST_RADIUS, LARGEST_RADIUS)
        points.directions[node] = direction / np.linalg.norm(direction)
    return points


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _size_caps(parents: Integers, sizes: Floats, heights: Floats, power: float) -> Floats:
    """Several roots share the sphere; a single one has it all."""
    caps = np.full(len(parents), _WHOLE_SPHERE)
    for node, parent in enumerate(parents):
        if sizes[node] == len(parents):
            continue
        if parent >= 0:
            room, share = caps[parent], sizes[node] / sizes[parent]
        else:
            # Trees have nothing in common, and training is slow to draw a whole one together.
            room, share = _WHOLE_SPHERE, (sizes[node] / len(parents)) ** 2
        # A deep branch shrinks more slowly, so that room is left for its last level.
        spare = np.log(room / _SMALLEST_CAP)
        most = max(spare + (heights[node] - 1) * np.log(_SHRINK), spare / heights[node])
        caps[node] = room * max(_SHRINK * share**power, np.exp(-most))
    return caps


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _strew_caps(parents: Integers, caps: Floats, directions: Floats) -> None:
    """Turn each node's random direction into a random step from its parent's."""
    steps = directions.copy()
    for node, parent in enumerate(parents):
        if parent >= 0 and caps[parent] < _WHOLE_SPHERE:
            # Random steps are nearly at right angles, so along a branch their squares add up.
            steps[node] *= _OFFSET * np.sqrt(abs(caps[parent] ** 2 - caps[node] ** 2))
            directions[node] = directions[parent]
            turn(directions, steps, node)
