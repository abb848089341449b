"""Exact ranks by hyperbolic distance, against every point."""

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Integers, slices
from graphembed_service.numerics.threads import parallel_map

_SOURCES_PER_PIECE = 128
_POINTS_PER_TILE = 256


def strangers_ahead(points: Floats, sources: Integers, related: csr_array) -> Integers:
    """Count the points, other than the source and its relatives, no further than each relative.

    Row i of `related` holds the relatives of `sources[i]`. The result has a count for each
    entry, with each row's in ascending order.
    """
    points = np.ascontiguousarray(points, np.float64)
    # A tile holds one coordinate of many points in a row, for vector instructions.
    padded = np.pad(points, ((0, -len(points) % _POINTS_PER_TILE), (0, 0)))
    tiles = padded.reshape(-1, _POINTS_PER_TILE, points.shape[1]).transpose(0, 2, 1).copy()
    stretch = 1 / (1 - np.sum(padded * padded, axis=1))
    indptr, relatives = related.indptr.astype(np.int64), related.indices.astype(np.int64)
    sources, counts = sources.astype(np.int64), np.zeros(related.nnz, np.int64)

    def count(rows: slice) -> None:
        bounds = indptr[rows.start : rows.stop + 1]
        _count(points, tiles, stretch, sources[rows], bounds, relatives, counts)

    parallel_map(count, slices(len(sources), _SOURCES_PER_PIECE))
    return counts


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _count(
    points: Floats,
    tiles: Floats,
    stretch: Floats,
    sources: Integers,
    indptr: Integers,
    relatives: Integers,
    counts: Integers,
) -> None:
    # From a fixed u, the distance to v grows with |u - v|² / (1 - |v|²).
    keys = np.empty(len(stretch))
    for row, source in enumerate(sources):
        for tile in range(len(tiles)):
            part = keys[tile * _POINTS_PER_TILE : (tile + 1) * _POINTS_PER_TILE]
            part[:] = 0
            for axis in range(points.shape[1]):
                coordinate, line = points[source, axis], tiles[tile, axis]
                for slot in range(len(part)):
                    part[slot] += (line[slot] - coordinate) ** 2
        for other in range(len(keys)):
            keys[other] *= stretch[other]

        first, last = indptr[row], indptr[row + 1]
        marks = np.empty(last - first)
        for entry in range(first, last):
            marks[entry - first] = keys[relatives[entry]]
            keys[relatives[entry]] = np.inf
        keys[source] = np.inf
        marks.sort()
        furthest = marks[-1] if len(marks) else -1.0
        for other in range(len(points)):
            if keys[other] <= furthest:
                counts[first + np.searchsorted(marks, keys[other])] += 1
        for entry in range(first + 1, last):
            counts[entry] += counts[entry - 1]
