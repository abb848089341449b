"""Riemannian descent on a loss that is a function of hyperbolic distances between pairs.

A point climbs along its ray and turns on its sphere, the two orthogonal parts of its tangent space.
At radius r the metric stretches a turn by sinh r, so a step of fixed hyperbolic length would barely
turn a point near the rim, although what it should reach may lie at a wide angle. Each part of the
gradient is therefore divided by the stiffness of the point's own pairs.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from graphembed_service.core.arrays import Floats, Integers, slices
from graphembed_service.numerics.hyperbolic import (
    FAST_SUMS,
    LARGEST_RADIUS,
    SMALLEST_RADIUS,
    PolarPoints,
    cosh_excess,
    squared_chord,
    turn,
)
from graphembed_service.numerics.threads import THREADS, parallel_map

_MOMENTUM = 0.9
_TURN_RATE, _CLIMB_RATE = 0.6, 0.06
_ANCHOR_RADIUS = SMALLEST_RADIUS / 10
# The softmax always gains a little by moving outwards. Past this radius float32 can hardly tell
# a point from the rim, so there it is drawn back, unless its pairs need the room.
_ROOMY_RADIUS, _DRAW_BACK = 14.0, 0.01

_PAIRS_WORTH_A_THREAD = 20_000
_ROWS_PER_PIECE = 8192


@dataclass(frozen=True)
class Gradient:
    """A loss's derivatives by each point's radius and direction."""

    radial: Floats
    angular: Floats
    """Its part along the direction itself has no meaning."""
    stiffness: Floats
    """A radial and an angular column: about how fast each derivative changes with its point.
    A point with none is not moved."""


def pull_gradient(
    points: PolarPoints, bounds: Integers, others: Integers, pulls: Floats
) -> Gradient:
    """Differentiate the sum of pull * cosh d(u, v) over the pairs of a CSR matrix."""
    size, exponentials = len(points.radii), points.exponentials()
    out = Gradient(np.zeros(size), np.zeros(points.directions.shape), np.zeros((size, 2)))

    def fill(owned: slice) -> None:
        _add_pairs(
            points.directions, exponentials, bounds, others, pulls,
            owned.start, owned.stop, out.radial, out.angular, out.stiffness,
        )  # fmt: skip

    # Each piece reads every pair, so there are no more pieces than threads. A point's terms are
    # added in the order of the pairs wherever the cuts fall.
    pieces = min(THREADS, 1 + len(others) // _PAIRS_WORTH_A_THREAD)
    parallel_map(fill, slices(size, -(-size // pieces)))
    return out


class Descent:
    """Moves points in place, with momentum.

    Shifting all points changes no distance. So a point that starts in the middle is held there,
    nearer the origin than any other: the others' radii then say how far they are from it.
    """

    def __init__(self, points: PolarPoints) -> None:
        self._points = points
        self._anchor = np.flatnonzero(points.radii <= SMALLEST_RADIUS)[:1]
        self._climbs, self._turns = np.zeros_like(points.radii), np.zeros_like(points.directions)
        self._stiffness = np.zeros((len(points.radii), 2))
        # In few dimensions, a point that jumps over its neighbours finds no way back round them.
        self._turn_rate = _TURN_RATE * min(1, (points.directions.shape[1] - 1) / 4)

    def step(self, gradient: Gradient, rate: float) -> None:
        """Take a step of this share of the full length."""

        def move(rows: slice) -> None:
            _move(
                self._points.radii[rows], self._points.directions[rows],
                self._climbs[rows], self._turns[rows], self._stiffness[rows],
                gradient.radial[rows], gradient.angular[rows], gradient.stiffness[rows],
                rate * _CLIMB_RATE, rate * self._turn_rate,
            )  # fmt: skip

        parallel_map(move, slices(len(self._climbs), _ROWS_PER_PIECE))
        self._points.radii[self._anchor] = _ANCHOR_RADIUS


@njit(cache=True, nogil=True, fastmath=FAST_SUMS)  # type: ignore[untyped-decorator]
def _add_pairs(
    directions: Floats,
    exponentials: Floats,
    bounds: Integers,
    others: Integers,
    pulls: Floats,
    start: int,
    stop: int,
    radial: Floats,
    angular: Floats,
    stiffness: Floats,
) -> None:
    """Add each pair's terms to those of its ends that lie from `start` to `stop`."""

    def add_end(u: int, v: int, pull: float, chord: float) -> None:
        up_u, down_u = exponentials[u, 0], exponentials[u, 1]
        up_v, down_v = exponentials[v, 0], exponentials[v, 1]
        outward = (up_u * down_v - down_u * up_v) / 2
        radial[u] += pull * (outward + (up_u + down_u) * (up_v - down_v) * chord / 8)
        spring = pull * (up_u - down_u) * (up_v - down_v) / 4
        for axis in range(directions.shape[1]):
            angular[u, axis] -= spring * directions[v, axis]
        stiffness[u, 0] += abs(pull) * (1 + cosh_excess(exponentials, u, v, chord))
        stiffness[u, 1] += abs(spring)

    # Unsigned indices spare numba its checks for negative ones.
    for source in range(np.uint32(len(directions))):
        owns_source = start <= source < stop
        for pair in range(np.uint64(bounds[source]), np.uint64(bounds[source + 1])):
            target, pull = others[pair], pulls[pair]
            owns_target = start <= target < stop
            if pull != 0 and (owns_source or owns_target):
                chord = squared_chord(directions, source, target)
                if owns_source:
                    add_end(source, target, pull, chord)
                if owns_target:
                    add_end(target, source, pull, chord)


@njit(cache=True, nogil=True, fastmath=FAST_SUMS, error_model="numpy")  # type: ignore[untyped-decorator]
def _move(
    radii: Floats,
    directions: Floats,
    climbs: Floats,
    turns: Floats,
    remembered: Floats,
    radial: Floats,
    angular: Floats,
    stiffness: Floats,
    climb_rate: float,
    turn_rate: float,
) -> None:
    for u in range(len(radii)):
        if stiffness[u, 0] == 0:
            continue
        # A sample that happens to miss a point's stiff pairs must not lengthen its step.
        for part in range(2):
            remembered[u, part] += (1 - _MOMENTUM) * (stiffness[u, part] - remembered[u, part])
        slope = radial[u] / max(remembered[u, 0], stiffness[u, 0])
        slope += _DRAW_BACK * max(radii[u] - _ROOMY_RADIUS, 0)
        climbs[u] = _MOMENTUM * climbs[u] - climb_rate * slope
        radii[u] = min(max(radii[u] + climbs[u], SMALLEST_RADIUS), LARGEST_RADIUS)

        length = turn_rate / max(remembered[u, 1], stiffness[u, 1])
        for axis in range(directions.shape[1]):
            turns[u, axis] = _MOMENTUM * turns[u, axis] - length * angular[u, axis]
        turn(directions, turns, u)
