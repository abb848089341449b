"""Lengths of shortest paths from chosen nodes to all nodes, on all cores."""

from typing import Any

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Integers, slices
from graphembed_service.core.context import Context
from graphembed_service.numerics.threads import parallel_map

_BITS = 64
_SOURCES_PER_PIECE = 16
_PIECES_PER_REPORT = 32


def path_lengths(lengths: csr_array, sources: Integers, context: Context | None = None) -> Floats:
    """Return float32 distances, with a row for each node and a column for each source.

    Entry (i, j) of `lengths` is an edge from i to j. A node out of reach is at infinity.

    >>> path_lengths(csr_array([[0, 2.0, 9], [0, 0, 3], [0, 0, 0]]), np.array([0, 1])).T
    array([[ 0.,  2.,  5.],
           [inf,  0.,  3.]], dtype=float32)
    """
    table = np.empty((lengths.shape[0], len(sources)), np.float32)
    arrays = (*_structure(lengths), lengths.data.astype(np.float64, copy=False))
    _search(_dijkstra, arrays, sources, _SOURCES_PER_PIECE, table, context)
    return table


def hop_counts(adjacency: csr_array, sources: Integers, context: Context | None = None) -> Integers:
    """Return what `path_lengths` would if every edge had length 1, but much sooner.

    The type is uint16, or uint32 if a path needs it; its largest value means out of reach.
    It is quickest when sources near one another come together, as in `nearby_order`.
    """
    for dtype in (np.uint16, np.uint32):
        table = np.full((adjacency.shape[0], len(sources)), np.iinfo(dtype).max, dtype)
        depth = _search(_breadth_first, _structure(adjacency), sources, _BITS, table, context)
        if depth < np.iinfo(dtype).max:
            break
    return table


def nearby_order(adjacency: csr_array) -> Integers:
    """Return all nodes, in runs that lie close together in the graph."""
    return _grow_balls(*_structure(adjacency))


def _structure(matrix: csr_array) -> tuple[Integers, Integers]:
    # Unsigned, so that the compiled loops need not test for indices that count from the end.
    indices = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return matrix.indptr.astype(np.uint64), indices


def _search(
    kernel: Any,
    arrays: tuple[Any, ...],
    sources: Integers,
    step: int,
    table: Integers | Floats,
    context: Context | None,
) -> int:
    """Fill the table's columns in runs of `step`, and return the most that a kernel returned."""
    sources = sources.astype(np.int64)
    runs = slices(len(sources), step)
    most = 0
    for batch in slices(len(runs), _PIECES_PER_REPORT):
        results = parallel_map(
            lambda run: kernel(*arrays, sources[run], table, run.start) or 0, runs[batch]
        )
        most = max(most, *results)
        if context:
            context.progress(batch.stop, len(runs))
    return most


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _breadth_first(
    indptr: Integers, indices: Integers, sources: Integers, table: Integers, column: int
) -> int:
    """Run 64 searches at once, one in each bit of a word (Then et al., 2014); return the depth."""
    size = len(table)
    seen, arriving = np.zeros(size, np.uint64), np.zeros(size, np.uint64)
    level, searches = np.empty(size + 1, np.uint32), np.empty(size, np.uint64)
    following = np.empty(size + 1, np.uint32)
    count = 0
    for bit, source in enumerate(sources):
        level[count] = source
        count += arriving[source] == 0
        arriving[source] |= np.uint64(1) << np.uint64(bit)
    depth = -1
    while count:
        depth += 1
        for position in range(count):
            node = level[position]
            bits = searches[position] = arriving[node]
            seen[node] |= bits
            arriving[node] = 0
            while bits:
                table[node, np.uint64(column) + trailing_zeros(bits)] = depth
                bits &= bits - np.uint64(1)
        found = np.uint64(0)
        for position in range(count):
            node, bits = level[position], searches[position]
            for edge in range(indptr[node], indptr[node + np.uint32(1)]):
                # No branch: whether a neighbour is new is too irregular to predict.
                other = following[found] = indices[edge]
                fresh, before = bits & ~seen[other], arriving[other]
                arriving[other] = before | fresh
                found += np.uint64((fresh != 0) & (before == 0))
        level, following, count = following, level, int(np.int64(found))
    return depth


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _dijkstra(
    indptr: Integers,
    indices: Integers,
    lengths: Floats,
    sources: Integers,
    table: Floats,
    column: int,
) -> None:
    """Search from each source with a binary heap, in which a node's place is kept in `slots`."""
    size = len(table)
    best, keys = np.empty(size), np.empty(size + 2)
    heap, slots = np.empty(size + 2, np.uint32), np.zeros(size, np.int32)
    for offset, source in enumerate(sources):
        best[:] = np.inf
        best[source], heap[1], keys[1], count = 0, source, 0, 1
        while count:
            node, reached = heap[1], keys[1]
            last, key = heap[count], keys[count]
            keys[count] = np.inf
            count -= 1
            hole = 1
            while 2 * hole <= count:
                child = 2 * hole + (keys[2 * hole + 1] < keys[2 * hole])
                heap[hole], keys[hole], slots[heap[child]] = heap[child], keys[child], hole
                hole = child
            if count:
                _sift_up(heap, keys, slots, hole, last, key)
            for edge in range(indptr[node], indptr[node + np.uint32(1)]):
                other, distance = indices[edge], reached + lengths[edge]
                if distance < best[other]:
                    if best[other] == np.inf:
                        count += 1
                        slots[other] = count
                    best[other] = distance
                    _sift_up(heap, keys, slots, np.int64(slots[other]), other, distance)
        for row in range(size):
            table[row, column + offset] = best[row]


@njit(cache=True, nogil=True, inline="always")  # type: ignore[untyped-decorator]
def _sift_up(
    heap: Integers, keys: Floats, slots: Integers, hole: int, node: int, key: float
) -> None:
    while hole > 1 and keys[hole >> 1] > key:
        parent = hole >> 1
        heap[hole], keys[hole], slots[heap[parent]] = heap[parent], keys[parent], hole
        hole = parent
    heap[hole], keys[hole], slots[node] = node, key, hole


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _grow_balls(indptr: Integers, indices: Integers) -> Integers:
    """Take the free nodes nearest to a free node until a run is full, and then start again."""
    size = len(indptr) - 1
    order, queue = np.empty(size, np.int64), np.empty(size, np.int64)
    taken, visitor = np.zeros(size, np.bool_), np.full(size, -1, np.int64)
    count = 0
    for centre in range(size):
        if taken[centre]:
            continue
        queue[0], visitor[centre], head, tail = centre, centre, 0, 1
        while head < tail:
            node = queue[head]
            head += 1
            if not taken[node]:
                order[count], taken[node] = node, True
                count += 1
                if count % _BITS == 0:
                    break
            for edge in range(indptr[node], indptr[node + 1]):
                other = indices[edge]
                if visitor[other] != centre:
                    queue[tail], visitor[other] = other, centre
                    tail += 1
    return order
