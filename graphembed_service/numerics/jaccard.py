"""Jaccard's index of every two nodes: shared neighbours over all their neighbours."""

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Hashes, Integers, slices
from graphembed_service.core.graph import entry_rows
from graphembed_service.core.memory import require_memory
from graphembed_service.numerics.linear_map import ImplicitMap, SparseMap, symmetric_map
from graphembed_service.numerics.random import keyed_noise
from graphembed_service.numerics.sparse import structure
from graphembed_service.numerics.threads import parallel_map

_FEWEST_DRAWS, _MOST_DRAWS, _DRAWS_IN_ALL = 128, 1024, 2**24
_LANES = 16


def exact_jaccard(adjacency: csr_array) -> SparseMap:
    """It has an entry for each pair with a shared neighbour."""
    links, counts = adjacency.sign(), np.diff(adjacency.indptr)
    shared = links @ links
    shared.data /= counts[entry_rows(shared)] + counts[shared.indices] - shared.data
    return SparseMap(shared)


def sampled_jaccard(adjacency: csr_array, hashes: Hashes, seed: int) -> ImplicitMap:
    """Return an unbiased estimate whose cost does not grow with the degrees (Broder, 1997).

    A draw puts the nodes in a random order, and each picks its first neighbour. The chance that
    two nodes pick the same one is their index, so the estimate is the share of such draws.
    """
    size = len(hashes)
    draws = int(np.clip(_DRAWS_IN_ALL // size, _FEWEST_DRAWS, _MOST_DRAWS)) // _LANES * _LANES
    require_memory(4 * size * draws, f"jaccard on {size:,} nodes", "Use common-neighbours.")
    indptr, indices = structure(adjacency)
    picks = np.empty((draws, size), np.uint32)

    def draw(batch: slice) -> None:
        luck = keyed_noise(hashes, _LANES, seed, f"jaccard {batch.start}")
        _pick(indptr, indices, luck, picks[batch])

    parallel_map(draw, slices(draws, _LANES))

    def multiply(block: Floats) -> Floats:
        image = np.empty_like(block)

        def fill(columns: slice) -> None:
            panel, width = np.zeros((size, _LANES), block.dtype), columns.stop - columns.start
            panel[:, :width] = block[:, columns]
            image[:, columns] = _sum_over_matches(picks, panel)[:, :width] / draws

        parallel_map(fill, slices(block.shape[1], _LANES))
        return image

    return symmetric_map(multiply, size, 4 * picks.size)


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _pick(indptr: Integers, indices: Integers, luck: Floats, picks: Integers) -> None:
    least, first = np.empty(_LANES, np.float32), np.empty(_LANES, np.int32)
    for node in range(len(luck)):
        least[:] = np.inf
        for other in indices[indptr[node] : indptr[node + 1]]:
            for lane in range(_LANES):
                first[lane] = other if luck[other, lane] < least[lane] else first[lane]
                least[lane] = min(least[lane], luck[other, lane])
        for lane in range(_LANES):
            picks[lane, node] = first[lane]


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _sum_over_matches(picks: Integers, panel: Floats) -> Floats:
    """Give each node the sum, over draws, of the rows of all nodes that picked as it did."""
    total, by_pick = np.zeros(panel.shape), np.empty(panel.shape)
    # Unsigned, so that the compiled loops need not test for indices that count from the end.
    nodes, lanes = range(np.uint64(panel.shape[0])), range(np.uint64(panel.shape[1]))
    for picked in picks:
        by_pick.fill(0)
        for node in nodes:
            for lane in lanes:
                by_pick[picked[node], lane] += panel[node, lane]
        for node in nodes:
            for lane in lanes:
                total[node, lane] += by_pick[picked[node], lane]
    return total
