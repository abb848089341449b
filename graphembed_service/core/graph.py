"""A graph in the one form that equal graphs share, whatever order they were read in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Hashes, Integers, Keys, Mask
from graphembed_service.core.edges import EdgeList
from graphembed_service.core.keys import describe_row, hash_keys, key_order
from graphembed_service.core.weights import check_weights

_ENOUGH_KNOWN = 0.8


@dataclass(frozen=True)
class Graph:
    """Nodes sorted by label and key, and positive weights between them."""

    adjacency: csr_array
    """Symmetric unless `directed`, with sorted indices and no repeats."""
    directed: bool
    keys: Keys
    hashes: Hashes
    """What a node's random numbers are drawn from."""
    origins: Integers
    """Each node's position in the input."""
    labels: Keys | None = None
    published: Floats | None = None
    """For a refresh: the vector that each position of the input has now, or NaN."""

    @classmethod
    def from_edges(cls, edges: EdgeList, *, directed: bool = False) -> Self:
        """Sum parallel edges, and opposite ones unless directed. A self-loop counts once.

        A weight of 0 is no edge. One that is negative or not finite raises DataError.
        """
        check_weights(edges)
        order = key_order(edges.keys, edges.labels)
        rank = np.empty(len(order), np.int64)
        rank[order] = np.arange(len(order))
        sources, targets, weights = rank[edges.sources], rank[edges.targets], edges.weights
        if weights is not None and not (present := weights > 0).all():
            sources, targets, weights = sources[present], targets[present], weights[present]
        if not directed:
            sources, targets = np.minimum(sources, targets), np.maximum(sources, targets)
        adjacency = _sum_edges(sources, targets, weights, len(order))
        keys, labels = edges.keys[order], None if edges.labels is None else edges.labels[order]
        graph = cls(adjacency, True, keys, hash_keys(keys, labels), order, labels)
        return graph if directed else graph.undirected()

    @classmethod
    def from_matrix(cls, adjacency: csr_array) -> Self:
        """Take over a float64 matrix, with row numbers as keys. It is directed unless symmetric."""
        keys = np.arange(adjacency.shape[0])
        check_weights(EdgeList(keys, entry_rows(adjacency), adjacency.indices, adjacency.data))
        adjacency.sum_duplicates()
        adjacency.eliminate_zeros()
        directed = bool((adjacency != adjacency.T).nnz)
        return cls(adjacency, directed, keys, hash_keys(keys), keys)

    @property
    def n_nodes(self) -> int:
        return len(self.keys)

    @property
    def n_edges(self) -> int:
        if self.directed:
            return self.adjacency.nnz
        return int(self.adjacency.nnz + np.count_nonzero(self.adjacency.diagonal())) // 2

    @cached_property
    def degrees(self) -> Floats:
        """The sum of each node's outgoing weights."""
        return self.adjacency @ np.ones(self.n_nodes)

    def last_solution(self, dimensions: int) -> tuple[Floats, Mask] | None:
        """Return the published vectors and which nodes have one, if they are worth starting from.

        The others get zeros.
        """
        if self.published is None:
            return None
        known = np.isfinite(self.published[self.origins, 0])
        if known.mean() < _ENOUGH_KNOWN:
            return None
        vectors = self.published[self.origins, :dimensions]
        vectors[~known] = 0
        return vectors, known

    def neighbour_counts(self) -> Integers:
        """Count each node's distinct neighbours, in either direction."""
        return np.diff(self.undirected().adjacency.indptr)

    def undirected(self) -> Self:
        if not self.directed:
            return self
        reverse = self.adjacency.T.tocsr()
        reverse.data[reverse.indices == entry_rows(reverse)] = 0
        return replace(self, adjacency=self.adjacency + reverse, directed=False)

    def subgraph(self, nodes: Integers) -> Self:
        """Return the graph on these nodes, in the order given."""
        adjacency = self.adjacency[nodes][:, nodes]
        adjacency.sort_indices()
        return self._with_nodes(nodes, adjacency)

    def _with_nodes(self, nodes: Integers | slice, adjacency: csr_array) -> Self:
        return replace(
            self,
            adjacency=adjacency,
            keys=self.keys[nodes],
            hashes=self.hashes[nodes],
            origins=self.origins[nodes],
            labels=None if self.labels is None else self.labels[nodes],
        )

    def subgraphs(self, groups: Sequence[Integers]) -> list[Self]:
        """Return the graph on each of some disjoint groups of nodes, in time linear in all."""
        sizes = [len(group) for group in groups]
        grouped = self.subgraph(np.concatenate(groups))
        member = np.repeat(np.arange(len(groups)), sizes)
        adjacency = grouped.adjacency
        adjacency.data[member[entry_rows(adjacency)] != member[adjacency.indices]] = 0
        adjacency.eliminate_zeros()
        return [grouped.block(start, stop) for start, stop in pairwise([0, *accumulate(sizes)])]

    def block(self, start: int, stop: int) -> Self:
        """Return the graph on a run of nodes that has no edge to any other node."""
        size = stop - start
        return self._with_nodes(
            slice(start, stop), csr_array(self.block_entries(start, stop), shape=(size, size))
        )

    def block_entries(self, start: int, stop: int) -> tuple[Floats, Integers, Integers]:
        """Return that graph's CSR arrays, which cost far less than the matrix."""
        indptr = self.adjacency.indptr[start : stop + 1]
        entries = slice(indptr[0], indptr[-1])
        return (
            self.adjacency.data[entries],
            self.adjacency.indices[entries] - start,
            indptr - indptr[0],
        )

    def has_edge(self) -> Mask:
        found = np.diff(self.adjacency.indptr) > 0
        if self.directed:
            found[self.adjacency.indices] = True
        return found

    def without_lone_nodes(self) -> Self:
        linked = self.has_edge()
        return self if linked.all() else self.subgraph(np.flatnonzero(linked))

    def describe(self, node: int) -> str:
        return describe_row(self.keys, self.labels, node)


def entry_rows(matrix: csr_array) -> Integers:
    """Return the row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def _sum_edges(
    sources: Integers, targets: Integers, weights: Floats | None, size: int
) -> csr_array:
    cells = sources * size + targets
    if weights is None:
        cells.sort()
    else:
        order = np.argsort(cells)
        cells, weights = cells[order], weights[order].astype(np.float64, copy=False)
    starts = np.flatnonzero(np.diff(cells, prepend=-1))
    counts = np.diff(starts, append=len(cells))
    if weights is None or not len(cells):
        sums = counts.astype(np.float64)
    else:
        # A sum of three floats depends on their order, so they are added smallest first.
        crowded = np.flatnonzero(np.repeat(counts > 2, counts))
        weights[crowded] = weights[crowded][np.lexsort((weights[crowded], cells[crowded]))]
        sums = np.add.reduceat(weights, starts)
    rows, columns = np.divmod(cells[starts], max(size, 1))
    index = np.int32 if 2 * len(starts) < 2**31 else np.int64
    indptr = np.searchsorted(rows, np.arange(size + 1)).astype(index)
    return csr_array((sums, columns.astype(index), indptr), shape=(size, size))
