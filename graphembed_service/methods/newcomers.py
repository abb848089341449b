"""Gives new nodes vectors among the published ones, outwards from those that have one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Integers, Learnt, Mask
from graphembed_service.core.context import Context
from graphembed_service.core.embedding import CLEARANCE, Embedding, Fit, Geometry
from graphembed_service.core.graph import Graph
from graphembed_service.methods.extensions import Ties, shares
from graphembed_service.methods.features import FeatureSettings, extend_features
from graphembed_service.methods.laplacians import find_components, group_nodes
from graphembed_service.methods.placement import fill_out, place_by_direction
from graphembed_service.numerics.blocks import piece_balls, row_norms, unit_rows
from graphembed_service.numerics.hyperbolic import LARGEST_RADIUS, PolarPoints, translate
from graphembed_service.numerics.random import keyed_noise
from graphembed_service.numerics.sparse import scale
from graphembed_service.numerics.threads import single_threaded_blas

if TYPE_CHECKING:
    from graphembed_service.methods.base import EmbeddingMethod

MAIN = 0
"""The largest piece."""
SMALLEST_NEW_PIECE = 3
"""Two new nodes that know only each other have no shape, and nothing to be like."""
_ROOM_FOR_PIECES = 1000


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


def spread_votes(graph: Graph, ids: Integers, known: Mask) -> Mask:
    """Give each node that a path joins to a known one its neighbours' id, and mark those."""
    reached, links = np.zeros(graph.n_nodes, bool), graph.undirected().adjacency
    for rows, voters in waves(graph, known):
        ids[rows], reached[rows] = vote(scale(links[rows], columns=voters), ids), True
    return reached


def learn(method: EmbeddingMethod, embedding: Embedding, pieces: Integers) -> Learnt:
    """Return what placing needs of the published vectors."""
    vectors = embedding.vectors[:, : method.dimensions]
    with single_threaded_blas():
        seen = method.as_seen(embedding.graph, Context())
        learnt = {"formula": method.extension().learn(seen, vectors, pieces == MAIN)}
    learnt |= {f"feature{at}": each for at, each in enumerate(embedding.feature_scales)}
    # These two grow as new pieces are placed.
    learnt["pieces"], learnt["frontier"] = np.array(pieces.max() + 1), np.array(0.0)
    if method.geometry is Geometry.EUCLIDEAN:
        centres, radii = piece_balls(vectors, pieces)
        learnt["frontier"] = np.array(np.max(centres[:, 0] + CLEARANCE * radii))
    elif method.geometry is Geometry.INNER_PRODUCT:
        learnt["short"] = np.quantile(row_norms(vectors), [0.1])
    return learnt


def place_newcomers(
    method: EmbeddingMethod,
    near: Surroundings,
    learnt: Learnt,
    features: Sequence[Floats] = (),
    settings: FeatureSettings | None = None,
) -> Mask:
    """Place the nodes that can be placed, and return which those are.

    By cosine, a node that bridges pieces is like both. In other geometries nothing lies between
    pieces, so it joins the one that pulls it most.
    """
    graph, seen = near.graph, method.as_seen(near.graph, Context())
    structure, joined = np.hsplit(near.vectors, [method.dimensions])
    scales = [learnt[f"feature{at}"] for at in range(len(features))]
    placed = np.zeros(graph.n_nodes, bool)

    def finish(rows: Integers, vectors: Floats, around: Floats) -> None:
        if settings and features:
            own = [table[rows] for table in features]
            joined[rows] = extend_features(own, scales, around, settings)
            if method.geometry is Geometry.COSINE:
                vectors = unit_rows(vectors) * np.sqrt(1 - settings.share)
        # Neighbours may cancel out, and Neo4j does not index a zero vector.
        fit = Fit(vectors, None, "")
        structure[rows] = fill_out(fit, method.geometry, graph.hashes[rows], method.dimensions, 0)
        placed[rows] = True

    twins = _twins(graph, near.known & near.whole & method.equates_twins)
    for rows, known in waves(graph, near.known):
        everyone = np.ones(len(rows), bool)
        pulls = Ties.of(graph, rows, joined, known).within(known, everyone)
        near.pieces[rows] = vote(pulls.either_way(), near.pieces)
        ties = Ties.of(seen, rows, structure, near.pieces == MAIN).within(known, everyone)
        if method.geometry is not Geometry.COSINE:
            ties = ties.within(near.pieces, near.pieces[rows])
        with single_threaded_blas():
            vectors = method.extension().extend(ties, learnt["formula"])
        vectors[twins[rows] >= 0] = structure[twins[rows][twins[rows] >= 0]]
        finish(rows, vectors, pulls.mix(shares(pulls.either_way())))

    if len(rest := np.flatnonzero(~near.known & ~placed)):
        member = find_components(graph.subgraph(rest))
        for group in group_nodes(member, int(np.sum(np.bincount(member) >= SMALLEST_NEW_PIECE))):
            rows = rest[group]
            vectors = _set_apart(method, method.embed(graph.subgraph(rows), Context()), learnt)
            finish(rows, vectors, np.full((len(rows), joined.shape[1]), np.nan))
            near.pieces[rows] = learnt["pieces"]
            learnt["pieces"] = learnt["pieces"] + 1
    return placed


def _set_apart(method: EmbeddingMethod, alone: Embedding, learnt: Learnt) -> Floats:
    """Move a component that was embedded by itself to where it meets no other."""
    vectors, hashes, length = alone.vectors, alone.graph.hashes, method.dimensions
    if method.keeps_its_axes:
        return vectors
    if method.geometry is Geometry.EUCLIDEAN:
        vectors = vectors - vectors.mean(axis=0)
        room = CLEARANCE * (row_norms(vectors).max() or 1)
        vectors[:, 0] += learnt["frontier"] + room
        learnt["frontier"] = learnt["frontier"] + 2 * room
        return vectors
    if method.geometry is Geometry.HYPERBOLIC:
        radius = float(PolarPoints.from_ball(vectors).radii.max())
        way = unit_rows(keyed_noise(hashes[:1], length, method.seed, "apart").astype(np.float64))
        distance = max(0, min(CLEARANCE * radius, LARGEST_RADIUS - radius))
        return translate(vectors, np.tanh(distance / 2) * way)
    fit = Fit(vectors[:, : length - length % 2 * alone.halves], None, "", alone.halves)
    others = max(int(learnt["pieces"]), _ROOM_FOR_PIECES)
    turned = place_by_direction([fit], hashes[:1], length, method.seed, others)
    if "short" in learnt:  # An inner product would recommend a long vector to everyone.
        turned *= learnt["short"] / row_norms(turned).max()
    return fill_out(replace(fit, vectors=turned), method.geometry, hashes, length, method.seed)


def _twins(graph: Graph, candidates: Mask) -> Integers:
    """Return for each node a candidate that has the same edges, or -1."""
    luck = keyed_noise(graph.hashes, 4, 0, "twin edges").astype(np.float64) * [1, 2**-24, 1, 2**-24]
    prints = graph.adjacency @ (luck[:, 0] + luck[:, 1])
    if graph.directed:
        prints += graph.adjacency.T @ (luck[:, 2] + luck[:, 3])
    distinct, firsts = np.unique(prints[candidates], return_index=True)
    return np.append(np.flatnonzero(candidates)[firsts], -1)[pd.Index(distinct).get_indexer(prints)]
