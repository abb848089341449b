"""The table of dissimilarities that MDS fits: from every node to each of some pivots."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Hashes, Integers
from graphembed_service.core.context import Context
from graphembed_service.numerics.random import draw
from graphembed_service.numerics.shortest_paths import hop_counts, nearby_order, path_lengths

# Up to here, renumbering the nodes costs more than it saves.
_SMALL = 256


@dataclass(frozen=True)
class Dissimilarities:
    """The nodes are renumbered so that the pivots come first."""

    table: Floats | Integers
    """A row for each node and a column for each pivot."""
    lengths: csr_array
    """The edges, in the table's numbering and unit."""
    unit: float
    """What 1 in the table stands for."""
    order: Integers
    """Each row's number in the graph."""


def measure(
    lengths: csr_array, pivots: int, keep_edges: bool, hashes: Hashes, seed: int, context: Context
) -> Dissimilarities:
    """Measure shortest paths in a connected graph with symmetric lengths and no loops.

    With `keep_edges`, linked nodes get their edge's length even if a detour is shorter.
    """
    size = len(hashes)
    order: Integers = np.arange(size)
    if pivots < size or (size > _SMALL and not is_complete(lengths)):
        order = nearby_order(lengths)
        # A uniform sample, so that the pivots' pairs are a fair sample of all pairs.
        is_pivot = np.zeros(size, bool)
        is_pivot[draw(hashes, pivots, seed)] = True
        order = order[np.argsort(~is_pivot[order], kind="stable")]
        lengths = lengths[order][:, order]
    shortest, longest = float(lengths.data.min()), float(lengths.data.max())
    # Midway on a log scale, so that both ends of a wide range fit in float32.
    unit = shortest**0.5 * longest**0.5 if shortest < longest else longest
    lengths = csr_array((lengths.data / unit, lengths.indices, lengths.indptr), lengths.shape)
    if shortest == longest and not keep_edges:
        return Dissimilarities(
            hop_counts(lengths, np.arange(pivots), context), lengths, unit, order
        )

    if keep_edges and is_complete(lengths):
        table = np.zeros((size, pivots), np.float32)
    else:
        table = path_lengths(lengths, np.arange(pivots), context)
    if keep_edges:
        for pivot in range(pivots):
            entries = slice(lengths.indptr[pivot], lengths.indptr[pivot + 1])
            table[lengths.indices[entries], pivot] = lengths.data[entries]
    farthest = float(table.max())
    table /= farthest
    lengths.data /= farthest
    return Dissimilarities(table, lengths, unit * farthest, order)


def is_complete(lengths: csr_array) -> bool:
    return bool(lengths.nnz == lengths.shape[0] * (lengths.shape[0] - 1))
