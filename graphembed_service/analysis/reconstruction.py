"""How well vectors give back a hierarchy, by the protocol of Nickel and Kiela (2017)."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Integers
from graphembed_service.core.errors import DataError
from graphembed_service.core.graph import Graph, entry_rows
from graphembed_service.numerics.blocks import row_norms
from graphembed_service.numerics.closure import transitive_closure
from graphembed_service.numerics.hyperbolic_ranks import strangers_ahead
from graphembed_service.numerics.random import keyed_noise
from graphembed_service.numerics.sparse import without_loops

_MOST_PAIRS = 50_000_000


@dataclass(frozen=True)
class Reconstruction:
    mean_average_precision: float
    """The mean over nodes; 1 if each has all its relatives nearer than any other node."""
    mean_rank: float
    """The mean over pairs of 1 plus the number of unrelated nodes that are as near or nearer."""
    n_nodes: int
    """How many nodes' relatives were ranked."""


def reconstruction(
    graph: Graph,
    points: Floats | tuple[Floats, Floats],
    *,
    closure: bool = True,
    sample: int | None = None,
    seed: int = 0,
) -> Reconstruction:
    """Rank each node's relatives against all other nodes, descendants included.

    `points` has a row in the Poincaré ball for each node, or is two tables whose product ranks.
    Relatives are ancestors in a directed graph, and neighbours in an undirected one or with
    `closure=False`. Time grows with the square of the nodes, unless the relatives of only a
    `sample` of that many are ranked.
    """
    if not isinstance(points, tuple) and (
        len(points) != graph.n_nodes or not (row_norms(points) < 1).all()
    ):
        raise DataError(
            f"Reconstruction needs a point inside the unit ball for each of the {graph.n_nodes:,} "
            "nodes. Give it the vectors that poincare made for this graph."
        )
    related = without_loops(graph.adjacency)
    if closure and graph.directed:
        related, limit = transitive_closure(related, _MOST_PAIRS)
        if limit is not None:
            raise DataError(
                f"The transitive closure has over {_MOST_PAIRS:,} pairs. Rank the edges "
                "themselves, with closure=False."
            )
    sources = np.flatnonzero(np.diff(related.indptr))
    if not len(sources):
        raise DataError("No edge joins two different nodes, so there is nothing to rank.")
    if sample is not None:
        luck = keyed_noise(graph.hashes[sources], 1, seed, "reconstruction")[:, 0]
        sources = sources[np.argsort(luck, kind="stable")[:sample]]
    related = related[sources]

    if isinstance(points, tuple):
        ahead = _ahead_by_product(*points, sources, related)
    else:
        ahead = strangers_ahead(points, sources, related)
    rows = entry_rows(related)
    found = np.arange(1, related.nnz + 1) - related.indptr[rows]
    precisions = np.bincount(rows, found / (found + ahead)) / np.diff(related.indptr)
    return Reconstruction(float(precisions.mean()), float(ahead.mean() + 1), len(sources))


def _ahead_by_product(
    left: Floats, right: Floats, sources: Integers, related: csr_array
) -> Integers:
    counts = []
    for row, source in enumerate(sources):
        relatives = related.indices[slice(*related.indptr[row : row + 2])]
        scores = -(right @ left[source])
        bars = np.sort(scores[relatives])
        places = np.searchsorted(bars, np.delete(scores, [source, *relatives]))
        counts.append(np.cumsum(np.bincount(places, minlength=len(bars)))[: len(bars)])
    return np.concatenate(counts)
