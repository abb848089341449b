"""Which vectors have moved far enough from the stored ones to be worth writing."""

import numpy as np
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Integers, Mask
from graphembed_service.core.embedding import Geometry
from graphembed_service.numerics.blocks import map_rows, row_norms, times, unit_rows
from graphembed_service.numerics.hyperbolic import hyperbolic_distances
from graphembed_service.numerics.threads import single_threaded_blas

# In a piece of more nodes, near neighbours lie much closer than the piece is wide.
_LARGE, _PROBES, _NEIGHBOURS = 200, 32, 10
_REACH_IN_NEIGHBOURHOODS = 3


def moved(
    new: Floats, old: Floats, geometry: Geometry, pieces: Integers, tolerance: float
) -> Mask:
    """Mark the rows that are further from their old place than `tolerance`, or had none (NaN).

    The unit is the piece's radius, or three times the usual distance to a node's tenth
    neighbour if that is less. So stale and fresh vectors side by side keep their neighbours.
    """
    if geometry is Geometry.HYPERBOLIC:
        return ~(hyperbolic_distances(new, old) <= tolerance)
    shifts = map_rows(lambda rows: row_norms(new[rows] - old[rows]), np.empty(len(new)))
    if geometry is not Geometry.EUCLIDEAN:
        shifts, new = shifts / row_norms(new), unit_rows(new)
    centres, units = piece_balls(new, pieces)
    for piece in np.flatnonzero(np.bincount(pieces) > _LARGE):
        points = new[pieces == piece] - centres[piece].astype(new.dtype)
        radius = np.sqrt(np.mean(row_norms(points) ** 2))
        units[piece] = min(radius, _REACH_IN_NEIGHBOURHOODS * _neighbourhood(points))
    # The floor is for the rounding in a piece whose vectors are all equal.
    return ~(shifts <= tolerance * np.maximum(units[pieces], 1e-5 * row_norms(new)))


def piece_balls(vectors: Floats, pieces: Integers) -> tuple[Floats, Floats]:
    """Return each piece's mean, and the distance from there to its farthest row."""
    sizes = np.bincount(pieces)
    shares = (1 / sizes[pieces]).astype(vectors.dtype)
    centres = csr_array((shares, (pieces, np.arange(len(pieces))))) @ vectors
    spokes = map_rows(
        lambda rows: row_norms(vectors[rows] - centres[pieces[rows]]), np.empty(len(pieces))
    )
    radii = np.zeros(len(sizes))
    np.maximum.at(radii, pieces, spokes)
    return centres, radii


def _neighbourhood(points: Floats) -> float:
    probes = points[:: -(-len(points) // _PROBES)]
    with single_threaded_blas():
        nearness = (times(points, 2 * probes.T) - row_norms(points)[:, None] ** 2).T
    tenth = np.argpartition(nearness, -_NEIGHBOURS - 1, axis=1)[:, -_NEIGHBOURS - 1]
    return float(np.median(row_norms(points[tenth] - probes)))
