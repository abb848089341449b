"""Exact nearest neighbours: scipy's k-d tree in few dimensions, scikit-learn's scan in many."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from graphembed_service.core.arrays import Floats, Integers, slices, spaced
from graphembed_service.core.context import Context
from graphembed_service.core.memory import require_memory
from graphembed_service.numerics.blocks import row_norms
from graphembed_service.numerics.openmp import map_without_openmp
from graphembed_service.numerics.threads import THREADS, parallel_map, single_threaded_blas

# A tree prunes little until it holds about this many points for each corner of a cube.
_POINTS_PER_CORNER = 32
_QUERIES_PER_PIECE = 2048
_BYTES_PER_PAIR = 100
_RUN = 128

type Found = tuple[Floats, Integers]


def nearest(reference: Floats, queries: Floats, count: int, context: Context) -> Found:
    """Return each query's distances to its `count` nearest reference rows, rising, and those."""
    has_tree = reference.shape[1] <= max(4, np.log2(len(reference) / _POINTS_PER_CORNER))
    search = (_tree_search if has_tree else _scan)(reference, queries, count)
    pieces = slices(len(queries), _QUERIES_PER_PIECE)
    found: list[Found] = []
    for batch in slices(len(pieces), 8 * THREADS):
        found += search(pieces[batch])
        context.progress(batch.stop, len(pieces))
    distances, rows = zip(*found, strict=True)
    return np.vstack(distances), np.vstack(rows, dtype=np.int32)


def pairs_within(values: Floats, radius: float) -> csr_array:
    """Mark each pair of rows i < j that are at most `radius` apart."""
    tree = KDTree(values)
    sample = values[spaced(len(values), 500)]
    pairs = tree.query_ball_point(sample, radius, return_length=True).mean() * len(values) / 2
    require_memory(
        _BYTES_PER_PAIR * pairs,
        f"A graph of the {pairs:,.0f} pairs within {radius:g}",
        "Lower the radius, or link nearest neighbours instead.",
    )
    ends = tree.query_pairs(radius, output_type="ndarray").astype(np.int32)
    return csr_array((np.ones(len(ends)), tuple(ends.T)), shape=(len(values), len(values)))


def _tree_search(
    reference: Floats, queries: Floats, count: int
) -> Callable[[list[slice]], list[Found]]:
    tree, ranks = KDTree(reference), range(1, count + 1)
    return lambda pieces: parallel_map(lambda rows: tree.query(queries[rows], ranks), pieces)


def _scan(reference: Floats, queries: Floats, count: int) -> Callable[[list[slice]], list[Found]]:
    from sklearn.neighbors import NearestNeighbors  # It takes a second to import.

    # The scan expands |x - y|² into products, which keep few digits far from the origin.
    centre = np.median(reference, axis=0)
    index = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(reference - centre)

    def search(rows: slice) -> Found:
        found = index.kneighbors(queries[rows] - centre, return_distance=False)
        distances = np.column_stack([row_norms(reference[i] - queries[rows]) for i in found.T])
        order = np.argsort(distances, axis=1, kind="stable")
        return np.take_along_axis(distances, order, 1), np.take_along_axis(found, order, 1)

    return lambda pieces: map_without_openmp(search, pieces)


def highest_products(left: Floats, right: Floats, count: int, context: Context) -> Integers:
    """Return for each left row the other rows of `right` with the highest products, falling."""

    def best(rows: slice) -> Integers:
        scores = left[rows] @ right.T
        np.fill_diagonal(scores[:, rows], -np.inf)
        # The best entries lie in the runs with the best maxima, and a maximum is quick to find.
        starts = np.arange(0, len(right), _RUN)
        runs = np.argsort(-np.maximum.reduceat(scores, starts, axis=1), axis=1)[:, :count]
        columns = (starts[runs][:, :, None] + np.arange(_RUN)).reshape(len(runs), -1)
        found = np.take_along_axis(scores, np.minimum(columns, len(right) - 1), axis=1)
        found[columns >= len(right)] = -np.inf
        return np.take_along_axis(columns, np.argsort(-found, axis=1)[:, :count], axis=1)

    pieces, found = slices(len(left), _RUN), []
    with single_threaded_blas():
        for batch in slices(len(pieces), 8 * THREADS):
            found += parallel_map(best, pieces[batch])
            context.progress(batch.stop, len(pieces))
    return np.vstack(found)
