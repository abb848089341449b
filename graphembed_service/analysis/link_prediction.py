"""Holds some edges out, and scores how well vectors that never saw them find them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, triu
from scipy.sparse.csgraph import minimum_spanning_tree

from graphembed_service.analysis.recommendation import held_out_recall
from graphembed_service.core.arrays import Floats, Integers
from graphembed_service.core.graph import Graph, entry_rows
from graphembed_service.numerics.random import draw, keyed_noise

_FEWEST_EDGES, _MOST_SOURCES, _STRANGERS = 20, 1000, 200


@dataclass(frozen=True)
class Split:
    training: Graph
    """It has all the nodes, and the same components."""
    sources: Integers
    """A sample of the nodes that lost an edge."""
    targets: Integers
    """The nodes among which those edges are sought."""
    known: csr_array
    held_out: csr_array
    """Both have a row for each source and a column for each target."""

    @classmethod
    def of(cls, graph: Graph, share: float, kinds: Integers) -> Self | None:
        """Return None if too few edges can go, as in a tree.

        Edges are sought from the lowest of the nodes' `kinds` to the kind it links to most.
        """
        pairs = triu(graph.undirected().adjacency, 1, format="coo")
        mixed = pd.util.hash_array(graph.hashes[pairs.row]) ^ graph.hashes[pairs.col]
        pairs.data = 2 + keyed_noise(mixed, 1, 0, "held out")[:, 0].astype(np.float64)
        # A node with no way to the others could only be guessed at, so a spanning forest stays.
        spare = (pairs.tocsr() - minimum_spanning_tree(pairs)).tocoo()
        spare.eliminate_zeros()
        chosen = draw(
            pd.util.hash_array(graph.hashes[spare.row]) ^ graph.hashes[spare.col],
            int(share * pairs.nnz),
            0,
        )
        ends = spare.row[chosen], spare.col[chosen]
        gone = csr_array((np.ones(len(chosen)), ends), shape=pairs.shape)
        held_out = csr_array(graph.adjacency.multiply((gone + gone.T).sign()))
        if len(chosen) < _FEWEST_EDGES:
            return None
        training = csr_array(graph.adjacency - held_out)
        training.eliminate_zeros()
        training.sort_indices()

        from_kinds = kinds[entry_rows(held_out)]
        to_kind = np.bincount(kinds[held_out.indices[from_kinds == from_kinds.min()]]).argmax()
        targets = np.flatnonzero(kinds == to_kind)
        has_lost = held_out[:, targets].count_nonzero(axis=1) > 0
        sources = np.flatnonzero(has_lost & (kinds == from_kinds.min()))
        sources = sources[draw(graph.hashes[sources], _MOST_SOURCES, 0)]
        itself = csr_array(
            (np.ones(len(sources)), (np.arange(len(sources)), sources)),
            shape=(len(sources), graph.n_nodes),
        )
        known = (training[sources] + itself)[:, targets]
        return cls(
            replace(graph, adjacency=training),
            sources,
            targets,
            known,
            held_out[sources][:, targets],
        )

    def recall(self, left: Floats, right: Floats, top: int) -> float:
        """The product of a row of `left` and one of `right` scores the edge between their nodes."""
        ends = left[self.sources], right[self.targets]
        return held_out_recall(*ends, self.known, self.held_out, top)

    def auc(self, left: Floats, right: Floats) -> float | None:
        """Return the chance that a held-out edge outscores a missing one from the same node."""
        strangers = np.random.default_rng(0).permutation(len(self.targets))[:_STRANGERS]
        rivals = left[self.sources] @ right[self.targets[strangers]].T
        rivals[(self.known + self.held_out)[:, strangers].nonzero()] = np.nan
        rows, columns = self.held_out.nonzero()
        scores = np.vecdot(left[self.sources[rows]], right[self.targets[columns]])[:, None]
        ties = np.isclose(scores, rivals[rows], rtol=1e-12, atol=0)
        wins = np.sum((scores > rivals[rows]) & ~ties) + ties.sum() / 2
        return float(wins / count) if (count := np.isfinite(rivals[rows]).sum()) else None
