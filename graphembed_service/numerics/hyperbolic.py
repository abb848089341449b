"""The geometry of hyperbolic space: points, distances and moves.

Callers see points z of the Poincaré ball. Training holds them in polar form, as a distance r from
the origin and a unit direction n, with z = tanh(r / 2) n. Near the rim that form loses no digits:

    cosh d(u, v) = cosh(r_u - r_v) + sinh r_u sinh r_v |n_u - n_v|² / 2
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

from graphembed_service.core.arrays import Floats

LARGEST_RADIUS = 24.0
"""Here 1 - |z|² is 1.5e-10, which doubles still give to five digits."""
SMALLEST_RADIUS = 0.1
"""The origin itself has no direction."""

FAST_SUMS = {"reassoc", "contract"}
"""Sums may be reordered for vector instructions."""


def hyperbolic_distances(a: Floats, b: Floats) -> Floats:
    """Return the distance from each row of `a` to the same row of `b`, in the Poincaré ball.

    The two broadcast, so either may be a single point.

    >>> hyperbolic_distances(np.zeros(2), np.array([[0, 0], [0, np.tanh(1.5)]])).round(9)
    array([0., 3.])
    """
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
    rooms = (1 - np.sum(a * a, axis=-1)) * (1 - np.sum(b * b, axis=-1))
    # This is arcosh(1 + 2x), without the sum that would round a small x away.
    return 2 * np.arcsinh(np.sqrt(np.sum((a - b) ** 2, axis=-1) / rooms))


def translate(points: Floats, to: Floats) -> Floats:
    """Apply the isometry that slides the origin to `to`: Möbius addition. The two broadcast.

    >>> points, to = np.array([[0, 0.5], [0.3, 0.1]]), np.array([0.9, 0])
    >>> np.allclose(hyperbolic_distances(*translate(points, to)), hyperbolic_distances(*points))
    True
    """
    across, reach, own = (
        np.sum(a * b, axis=-1, keepdims=True) for a, b in ((to, points), (to, to), (points, points))
    )
    return ((1 + 2 * across + own) * to + (1 - reach) * points) / (1 + 2 * across + reach * own)


@dataclass(frozen=True)
class PolarPoints:
    radii: Floats
    directions: Floats

    @classmethod
    def from_ball(cls, points: Floats) -> Self:
        norms = np.maximum(np.linalg.norm(points, axis=1), 1e-300)
        return cls(2 * np.arctanh(norms), points / norms[:, None])

    def to_ball(self) -> Floats:
        return np.tanh(self.radii / 2)[:, None] * self.directions

    def exponentials(self) -> Floats:
        """Return exp r and exp -r for each point, from which a pair's cosh d needs no call."""
        outward = np.exp(self.radii)
        return np.column_stack([outward, 1 / outward])


@njit(cache=True, nogil=True, fastmath=FAST_SUMS, forceinline=True)  # type: ignore[untyped-decorator]
def squared_chord(directions: Floats, u: int, v: int) -> float:
    """Return |n_u - n_v|²."""
    total = 0.0
    for axis in range(directions.shape[1]):
        total += (directions[u, axis] - directions[v, axis]) ** 2
    return total


@njit(cache=True, nogil=True, fastmath=FAST_SUMS, forceinline=True)  # type: ignore[untyped-decorator]
def cosh_excess(exponentials: Floats, u: int, v: int, chord: float) -> float:
    """Return cosh d(u, v) - 1, given the squared chord."""
    up_u, down_u = exponentials[u, 0], exponentials[u, 1]
    up_v, down_v = exponentials[v, 0], exponentials[v, 1]
    radial = (up_u - up_v) * (down_v - down_u) / 2
    return radial + (up_u - down_u) * (up_v - down_v) * chord / 8


@njit(cache=True, nogil=True, fastmath=FAST_SUMS, error_model="numpy", forceinline=True)  # type: ignore[untyped-decorator]
def nearness(directions: Floats, exponentials: Floats, u: int, v: int) -> float:
    """Return exp -d(u, v)."""
    excess = cosh_excess(exponentials, u, v, squared_chord(directions, u, v))
    return 1 / (1 + excess + np.sqrt(excess * (excess + 2)))


@njit(cache=True, nogil=True, fastmath=FAST_SUMS, error_model="numpy", forceinline=True)  # type: ignore[untyped-decorator]
def turn(directions: Floats, steps: Floats, u: int) -> None:
    """Move direction u by the part of step u that is tangent to the sphere, and keep that part."""
    along = norm = 0.0
    for axis in range(steps.shape[1]):
        along += directions[u, axis] * steps[u, axis]
    for axis in range(steps.shape[1]):
        steps[u, axis] -= along * directions[u, axis]
        directions[u, axis] += steps[u, axis]
        norm += directions[u, axis] ** 2
    shrink = 1 / np.sqrt(norm)
    for axis in range(steps.shape[1]):
        directions[u, axis] *= shrink
