"""Groups a graph's nodes into cells, so that a walk matrix can have a column for each cell.

A sample of single nodes' columns is as cheap, but misses every node that lies further from the
sample than a walk reaches. Cells cover them all.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Hashes, Integers
from graphembed_service.numerics.random import keyed_noise
from graphembed_service.numerics.sparse import structure

_SUITS = 8


def assign_cells(adjacency: csr_array, hashes: Hashes, count: int, seed: int) -> Integers:
    """Return each node's cell, in a connected undirected graph with `count` or fewer cells.

    Centres are drawn by the root of their degree and by their keys, so a small change to the
    graph keeps nearly all of them. Every other node joins the nearest.
    """
    if len(hashes) <= count:
        return np.arange(len(hashes))
    degrees = adjacency @ np.ones(len(hashes))
    luck = (keyed_noise(hashes, 2, seed, "cells").astype(np.float64) + 1) / 2
    # Each suit gives its luckiest in turn. So a centre that is replaced moves no other to a
    # new batch, which would change the rounding of every vector.
    suits = (hashes % np.uint64(_SUITS)).astype(np.int64)
    order = np.lexsort((luck[:, 0] / np.sqrt(degrees), suits))
    turns = np.arange(len(order)) - np.searchsorted(suits[order], suits[order])
    centres = order[np.argsort(turns, kind="stable")[:count]]
    # A neighbour with few other ties says most about where a node belongs; luck breaks ties.
    appeal = (1 + 1e-3 * luck[:, 1]) / degrees
    indptr, indices = structure(adjacency)
    return _grow(indptr, indices, adjacency.data, appeal, centres)


@dataclass(frozen=True)
class CellBatch:
    """Some of the cells, which get a column each in one block."""

    cells: slice
    width: int
    members: Integers
    columns: Integers

    def mark(self, block: Floats, values: Floats | float = 1.0) -> Floats:
        """Fill the block with zeros, but for each member's value in its cell's column."""
        block[:] = 0
        block[self.members, self.columns] = values
        return block


def deal_cells(cells: Integers, widest: int) -> list[CellBatch]:
    """Deal the cells into batches like cards, so that each batch is a fair sample of all."""
    n_cells = int(cells.max()) + 1
    count = -(-n_cells // widest)
    columns, hands = np.divmod(cells, count)
    batches = []
    for hand in range(count):
        members = np.flatnonzero(hands == hand)
        width = len(range(hand, n_cells, count))
        batches.append(CellBatch(slice(hand, None, count), width, members, columns[members]))
    return batches


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _grow(
    indptr: Integers, indices: Integers, weights: Floats, appeal: Floats, centres: Integers
) -> Integers:
    """Search breadth-first from all centres; a node follows its best tie to the level above."""
    cells = np.zeros(len(appeal), np.int64)
    depth = np.full(len(appeal), -1, np.int32)
    queue = np.empty(len(appeal), np.int64)
    for cell, centre in enumerate(centres):
        cells[centre], depth[centre], queue[cell] = cell, 0, centre
    head, tail = 0, len(centres)
    while head < tail:
        node, best = queue[head], 0.0
        head += 1
        for edge in range(indptr[node], indptr[node + 1]):
            other = indices[edge]
            if depth[other] < 0:
                depth[other], queue[tail] = depth[node] + 1, other
                tail += 1
            elif depth[other] < depth[node] and weights[edge] * appeal[other] > best:
                best, cells[node] = weights[edge] * appeal[other], cells[other]
    return cells
