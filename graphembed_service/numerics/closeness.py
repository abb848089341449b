"""The similarity 1 / (1 + d) of every two nodes, for the length d of a shortest path."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Hashes, Integers
from graphembed_service.core.context import Context
from graphembed_service.core.memory import require_memory
from graphembed_service.numerics.blocks import gram, map_rows, times
from graphembed_service.numerics.linear_map import ImplicitMap, symmetric_map
from graphembed_service.numerics.random import draw
from graphembed_service.numerics.shortest_paths import hop_counts, path_lengths

_EXACT_NODES = 2048
_FEWEST_PIVOTS, _MOST_PIVOTS, _TABLE_ENTRIES = 256, 1024, 2**27


def closeness(
    adjacency: csr_array, directed: bool, rank: int, hashes: Hashes, seed: int, context: Context
) -> ImplicitMap:
    """An edge's length is the median weight over its own, and nodes out of reach score 0.

    A large graph's matrix is rebuilt from the rows and columns of some pivots, as C W⁺ R, where
    W holds the pairs of pivots (Williams and Seeger, 2001). It has room for `rank` factors.
    """
    size = len(hashes)
    count = max(int(np.clip(_TABLE_ENTRIES // size, _FEWEST_PIVOTS, _MOST_PIVOTS)), 4 * rank)
    pivots = draw(hashes, size if size <= _EXACT_NODES else count, seed)
    require_memory(
        (8 + 4 * directed) * size * len(pivots),
        f"shortest-paths on {size:,} nodes",
        "Lower the dimensions, or choose another similarity.",
    )
    lengths = adjacency.copy()
    lengths.data = np.median(adjacency.data) / adjacency.data
    from_pivots = _closeness_from(lengths, pivots, context)
    if len(pivots) == size:
        return _product_of(None, from_pivots, directed)

    context.note(f"Shortest paths in large components are estimated from {count:,} pivots.")
    left, values, right = np.linalg.svd(from_pivots[pivots].T.astype(np.float64))
    # The weaker directions of W are mostly the luck of the draw, which inverting would magnify.
    kept = min(max(count // 4, 2 * rank), int(np.count_nonzero(values > 1e-6 * values[0])))
    roots = np.sqrt(values[:kept])
    target = times(from_pivots, left[:, :kept] / roots)
    to_pivots = _closeness_from(lengths.T.tocsr(), pivots, context) if directed else from_pivots
    return _product_of(times(to_pivots, right[:kept].T / roots), target, directed)


def _closeness_from(lengths: csr_array, pivots: Integers, context: Context) -> Floats:
    """Return a row for each node and a column for each pivot that paths start from."""
    if (lengths.data != 1).any():
        table = path_lengths(lengths, pivots, context)
        return map_rows(lambda rows: 1 / (1 + table[rows]), table)
    hops = hop_counts(lengths, pivots, context)
    return map_rows(
        lambda rows: (hops[rows] < np.iinfo(hops.dtype).max) / (hops[rows] + np.float32(1)),
        np.empty(hops.shape, np.float32),
    )


def _product_of(source: Floats | None, target: Floats, directed: bool) -> ImplicitMap:
    """Return `source` `target`ᵀ, where None stands for the identity."""

    def multiply(left: Floats | None, right: Floats | None, block: Floats) -> Floats:
        inner = (block if right is None else gram(right, block)).astype(block.dtype)
        if left is None:
            return inner
        return map_rows(lambda rows: left[rows] @ inner, np.empty_like(block))

    forward = symmetric_map(lambda block: multiply(source, target, block), len(target), target.size)
    if not directed:
        return forward
    return replace(forward, backward=lambda block: multiply(target, source, block))
