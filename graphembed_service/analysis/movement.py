"""Which vectors have moved far enough from the stored ones to be worth writing."""

import numpy as np

from graphembed_service.core.arrays import Floats, Integers, Mask, spaced
from graphembed_service.core.decoder import similarity_decoder
from graphembed_service.core.embedding import Geometry
from graphembed_service.numerics.blocks import map_rows, piece_balls, row_norms, times, unit_rows
from graphembed_service.numerics.decoders import decode
from graphembed_service.numerics.hyperbolic import hyperbolic_distances
from graphembed_service.numerics.shards import gathered
from graphembed_service.numerics.threads import single_threaded_blas

# In a piece of more nodes, near neighbours lie much closer than the piece is wide.
_LARGE, _PROBES, _NEIGHBOURS = 200, 32, 10
_REACH_IN_NEIGHBOURHOODS = 3
_SAMPLE = 4096


def moved(new: Floats, old: Floats, geometry: Geometry, pieces: Integers, tolerance: float) -> Mask:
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
        points = new[pieces == piece]
        points -= centres[piece].astype(new.dtype)
        radius = np.sqrt(np.mean(row_norms(points) ** 2))
        units[piece] = min(radius, _REACH_IN_NEIGHBOURHOODS * _neighbourhood(points))
    # The floor is for the rounding in a piece whose vectors are all equal.
    return ~(shifts <= tolerance * np.maximum(units[pieces], 1e-5 * row_norms(new)))


def median_move(new: Floats, old: Floats, geometry: Geometry) -> float | None:
    """Return the median over a sample of rows of 1 - cosine, or of the distance."""
    rows = np.flatnonzero(~np.isnan(old[:, 0]))
    if not len(rows):
        return None
    rows, decoder = rows[spaced(len(rows), _SAMPLE)], similarity_decoder(geometry)
    values = decode(decoder, new[rows], old[rows])
    return max(0, float(np.median(values if decoder.is_distance else 1 - values)))


def _neighbourhood(points: Floats) -> float:
    probes = points[spaced(len(points), _PROBES)]
    with single_threaded_blas():
        products = gathered(times(points, 2 * probes.T))
    squares, rank = row_norms(points) ** 2, _NEIGHBOURS
    tenth = np.array([np.argpartition(squares - each, rank)[rank] for each in products.T])
    return float(np.median(row_norms(points[tenth] - probes)))
