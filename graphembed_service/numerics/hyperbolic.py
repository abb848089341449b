"""The geometry of hyperbolic space: distances, their gradients, and moves.

Callers see points z of the Poincaré ball. Training holds them in polar form, as a distance r from
the origin and a unit direction n, with z = tanh(r / 2) n. Near the rim that form loses no digits:

    cosh d(u, v) = cosh(r_u - r_v) + sinh r_u sinh r_v |n_u - n_v|² / 2
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

from graphembed_service.core.arrays import Floats, Integers
from graphembed_service.numerics.blocks import row_norms
from graphembed_service.numerics.threads import THREADS, parallel_map, slices

LARGEST_RADIUS = 24.0
"""Here 1 - |z|² is 1.5e-10, which doubles still give to five digits."""
SMALLEST_RADIUS = 0.01
"""The origin itself has no direction."""

# Sums may be reordered for vector instructions.
FAST_SUMS = {"reassoc", "contract"}
_PAIRS_WORTH_A_THREAD = 100_000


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


@dataclass(frozen=True)
class PolarPoints:
    radii: Floats
    directions: Floats

    @classmethod
    def from_ball(cls, points: Floats) -> Self:
        norms = row_norms(points)
        return cls(2 * np.arctanh(norms), points / norms[:, None])

    def to_ball(self) -> Floats:
        return np.tanh(self.radii / 2)[:, None] * self.directions

    def exponentials(self) -> Floats:
        """Return exp r and exp -r for each point, which spare a pair any call but a root."""
        return np.exp(np.column_stack([self.radii, -self.radii]))


@dataclass(frozen=True)
class Gradient:
    """A loss's derivatives by each point's radius and direction."""

    radial: Floats
    angular: Floats
    """Its part along the direction itself has no meaning."""
    stiffness: Floats
    """A radial and an angular column: about how fast each derivative changes with its point."""

    @classmethod
    def like(cls, points: PolarPoints) -> Self:
        size = len(points.radii)
        return cls(np.zeros(size), np.zeros_like(points.directions), np.zeros((size, 2)))


def distance_gradient(
    points: PolarPoints, indptr: Integers, others: Integers, slopes: Floats, out: Gradient
) -> Gradient:
    """Differentiate the sum of slope * d(u, v) over the pairs of a CSR matrix."""
    size, exponentials = len(points.radii), points.exponentials()

    def fill(owned: slice) -> None:
        for array in (out.radial, out.angular, out.stiffness):
            array[owned] = 0
        _add_pairs(
            points.directions, exponentials, indptr, others, slopes,
            owned.start, owned.stop, out.radial, out.angular, out.stiffness,
        )  # fmt: skip

    # Each piece reads every pair, so there are no more pieces than threads. A point's terms are
    # added in the order of the pairs wherever the cuts fall.
    pieces = min(THREADS, 1 + len(others) // _PAIRS_WORTH_A_THREAD)
    parallel_map(fill, slices(size, -(-size // pieces)))
    return out


@njit(cache=True, nogil=True, fastmath=FAST_SUMS, error_model="numpy", inline="always")  # type: ignore[untyped-decorator]
def separation(
    directions: Floats, exponentials: Floats, u: int, v: int
) -> tuple[float, float, float]:
    """Return exp d(u, v), sinh d(u, v) and |n_u - n_v|²."""
    chord = 0.0
    for axis in range(directions.shape[1]):
        chord += (directions[u, axis] - directions[v, axis]) ** 2
    up_u, down_u = exponentials[u, 0], exponentials[u, 1]
    up_v, down_v = exponentials[v, 0], exponentials[v, 1]
    excess = (up_u - up_v) ** 2 * down_u * down_v / 2
    excess += (up_u - down_u) * (up_v - down_v) * chord / 8
    sinh = np.sqrt(excess * (excess + 2))
    return 1 + excess + sinh, sinh, chord


@njit(cache=True, nogil=True, fastmath=FAST_SUMS, error_model="numpy")  # type: ignore[untyped-decorator]
def _add_pairs(
    directions: Floats,
    exponentials: Floats,
    indptr: Integers,
    others: Integers,
    slopes: Floats,
    start: int,
    stop: int,
    radial: Floats,
    angular: Floats,
    stiffness: Floats,
) -> None:
    """Add each pair's terms to those of its ends that lie from `start` to `stop`."""
    for source in range(len(directions)):
        for pair in range(indptr[source], indptr[source + 1]):
            target = np.int64(others[pair])
            if not (start <= source < stop or start <= target < stop) or slopes[pair] == 0:
                continue
            _, sinh, chord = separation(directions, exponentials, source, target)
            # The distance has no gradient where two points coincide.
            pull = slopes[pair] / max(sinh, 1e-9)
            for side in range(2):
                u, v = (target, source) if side else (source, target)
                if not start <= u < stop:
                    continue
                up_u, down_u = exponentials[u, 0], exponentials[u, 1]
                up_v, down_v = exponentials[v, 0], exponentials[v, 1]
                outward = (up_u * down_v - down_u * up_v) / 2
                radial[u] += pull * (outward + (up_u + down_u) * (up_v - down_v) * chord / 8)
                spring = pull * (up_u - down_u) * (up_v - down_v) / 4
                for axis in range(directions.shape[1]):
                    angular[u, axis] += spring * (directions[u, axis] - directions[v, axis])
                stiffness[u, 0] += abs(slopes[pair])
                stiffness[u, 1] += abs(spring)


@njit(cache=True, nogil=True, fastmath=FAST_SUMS, error_model="numpy", inline="always")  # type: ignore[untyped-decorator]
def turn(direction: Floats, step: Floats, length: float) -> None:
    """Move a unit vector by `length` times the part of `step` that is tangent to its sphere."""
    along = norm = 0.0
    for axis in range(len(step)):
        along += direction[axis] * step[axis]
    for axis in range(len(step)):
        direction[axis] += length * (step[axis] - along * direction[axis])
        norm += direction[axis] ** 2
    shrink = 1 / np.sqrt(norm)
    for axis in range(len(step)):
        direction[axis] *= shrink
