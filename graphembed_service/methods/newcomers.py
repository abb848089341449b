"""Gives new nodes vectors among the published ones, outwards from those that have one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Integers, Mask
from graphembed_service.core.graph import Graph
from graphembed_service.methods.extensions import Extension, Ties
from graphembed_service.numerics.random import keyed_noise
from graphembed_service.numerics.threads import single_threaded_blas

MAIN = 0
"""The largest piece."""


@dataclass(frozen=True)
class Surroundings:
    """New nodes and the published ones around them. Placing fills in the arrays."""

    graph: Graph
    known: Mask
    whole: Mask
    """Which nodes have all their edges in the graph."""
    vectors: Floats
    """Zeros for the nodes that are not `known`."""
    pieces: Integers


def waves(graph: Graph, known: Mask) -> Iterator[tuple[Integers, Mask]]:
    """Yield the nodes that are one hop from a known one, then two, each with those before them."""
    known, links = known.copy(), graph.undirected().adjacency
    waiting = np.flatnonzero(~known)
    while (reached := links[waiting] @ known > 0).any():
        yield waiting[reached], known
        known[waiting[reached]] = True
        waiting = waiting[~reached]


def vote(weights: csr_array, choices: Integers) -> Integers:
    """Return the choice that has most of each row's weight; of equals, the highest.

    >>> vote(csr_array([[1, 1, 3], [2, 1, 3]]), np.array([7, 7, 0])).tolist()
    [0, 7]
    """
    falling, columns = np.unique(-choices, return_inverse=True)
    entries = weights.tocoo()
    return -falling[csr_array((entries.data, (entries.row, columns[entries.col]))).argmax(axis=1)]


def place_newcomers(
    near: Surroundings, extension: Extension, learnt: Floats, *, blends: bool, has_twins: bool
) -> Mask:
    """Place each node that a path joins to a known one, and return which those are.

    Unless the geometry `blends` pieces, a node that bridges several joins the one that pulls it
    most. With `has_twins`, a node that has exactly the edges of a known one gets its vector.
    """
    graph, placed = near.graph, np.zeros(near.graph.n_nodes, bool)
    twins = _twins(graph, near.known & near.whole) if has_twins else np.full(len(placed), -1)
    for rows, known in waves(graph, near.known):
        ties = Ties.of(graph, rows, near.vectors, near.pieces == MAIN)
        ties = ties.within(known, np.ones(len(rows), bool))
        near.pieces[rows] = vote(ties.either_way(), near.pieces)
        if not blends:
            ties = ties.within(near.pieces, near.pieces[rows])
        with single_threaded_blas():
            near.vectors[rows] = extension.extend(ties, learnt)
        copies = rows[twins[rows] >= 0]
        near.vectors[copies] = near.vectors[twins[copies]]
        placed[rows] = True
    return placed


def _twins(graph: Graph, candidates: Mask) -> Integers:
    """Return for each node a candidate that has the same edges, or -1."""
    luck = keyed_noise(graph.hashes, 4, 0, "twin edges").astype(np.float64) * [1, 2**-24, 1, 2**-24]
    prints = graph.adjacency @ (luck[:, 0] + luck[:, 1])
    if graph.directed:
        prints += graph.adjacency.T @ (luck[:, 2] + luck[:, 3])
    distinct, firsts = np.unique(prints[candidates], return_index=True)
    return np.append(np.flatnonzero(candidates)[firsts], -1)[pd.Index(distinct).get_indexer(prints)]
