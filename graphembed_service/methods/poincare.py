"""Poincaré embeddings."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Integers, Mask
from graphembed_service.core.context import Context
from graphembed_service.core.embedding import MOST_DIMENSIONS, Fit, Geometry, Theory
from graphembed_service.core.graph import Graph
from graphembed_service.core.memory import require_memory
from graphembed_service.methods.base import EmbeddingMethod
from graphembed_service.methods.extensions import Extension, Offshoot
from graphembed_service.numerics.closure import share_on_cycles, transitive_closure
from graphembed_service.numerics.hyperbolic import PolarPoints
from graphembed_service.numerics.hyperbolic_descent import Descent
from graphembed_service.numerics.softmax_loss import SoftmaxLoss
from graphembed_service.numerics.spanning_forest import (
    breadth_first_parents,
    deepest_parents,
    in_depth_first_order,
)
from graphembed_service.numerics.sparse import without_loops
from graphembed_service.numerics.tree_layout import graft, tree_layout

# A hierarchy may hold a few mistaken edges, which put this share of its nodes on cycles.
_MOST_ON_CYCLES = 0.1
_ANCESTORS_PER_NODE, _PAIRS_ALWAYS_ALLOWED = 32, 1_000_000
_FEWEST_NEGATIVES, _MOST_NEGATIVES, _NEGATIVES_IN_ALL = 16, 64, 16_000_000

# Shares of the epochs: steps lengthen over the first, and shorten to nothing over the last.
_BURN_IN, _COOLING = 0.1, 0.7
# A cost grows only with the log of a pair's rank, so descent would give up on a node's second
# parent. The worst pairs therefore get more weight, which fades out over the last epochs.
_EMPHASIS, _FADING = 0.6, 0.4
_RESUMED_SHARE, _SEARCHES = 3, 5
# In nats: of a node's worst pair, and of the mean over all pairs.
_WORTH_A_MOVE, _PRICE_OF_STAYING = 3, 0.25


class Poincare(EmbeddingMethod):
    """Place a hierarchy in hyperbolic space, which has room for trees (Nickel and Kiela, 2017).

    Directed edges run from child to parent. General nodes end near the origin, and specific ones
    near the rim of the unit ball. All components are trained together, from a tree layout.

    >>> import networkx as nx
    >>> animals = nx.DiGraph([("cat", "mammal"), ("dog", "mammal"), ("mammal", "animal")])
    >>> model = Poincare(dimensions=2).fit(animals)
    >>> norms = dict(zip(model.nodes_, np.linalg.norm(model.embedding_, axis=1)))
    >>> bool(norms["animal"] < norms["mammal"] < norms["cat"] < 1)
    True
    """

    name: ClassVar = "poincare"
    theory: ClassVar = Theory(
        similarity="edge weight W[i, j]; in a hierarchy, from i to each of its ancestors j",
        decoder="d(z_i, z_j) = arcosh(1 + 2 |z_i - z_j|^2 / ((1 - |z_i|^2) (1 - |z_j|^2)))",
        loss="mean by W[i, j] of -log softmax(-d(z_i, z_j)), against the non-neighbours of i",
    )
    geometry: ClassVar = Geometry.HYPERBOLIC
    equates_twins: ClassVar = False

    dimensions: int = Field(default=16, ge=2, le=MOST_DIMENSIONS)
    """Length of each vector, however small the graph. Trees need few."""

    closure: bool | None = None
    """Train a directed graph on each node's ancestors, not only on its edges. If unset, it does
    so unless over a tenth of the nodes lie on cycles."""

    epochs: int = Field(default=150, ge=1)
    """Passes over all pairs. The first tenth are the burn-in."""

    negatives: int | None = Field(default=None, ge=2)
    """Non-neighbours that a node meets in each epoch: half the nearest known, half at random.
    If unset, 16 to 64, by the number of pairs that a node has."""

    def follows_direction(self) -> bool:
        return True

    def extension(self) -> Extension:
        return Offshoot(lambda graph: self._is_hierarchy(graph, Context()))

    def pieces(self, graph: Graph) -> Integers:
        return np.zeros(graph.n_nodes, np.int64)

    def embed_graph(self, graph: Graph, context: Context) -> Fit:
        hierarchy = self._is_hierarchy(graph, context)
        if hierarchy:
            forest = deepest_parents(graph.adjacency)
        else:
            forest = breadth_first_parents(graph.undirected().adjacency)
        # In this order a node's relatives and rivals tend to lie beside it in memory.
        order, parents = in_depth_first_order(forest)
        graph = graph.subgraph(order)

        pairs = without_loops(graph.adjacency)
        if hierarchy:
            pairs = _close(pairs, context)
        negatives = self._count_negatives(pairs)
        require_memory(
            40 * pairs.nnz + graph.n_nodes * (20 * negatives + 40 * self.dimensions),
            f"poincare on {graph.n_nodes:,} nodes and {pairs.nnz:,} pairs",
            "Lower dimensions or negatives.",
        )

        points = tree_layout(
            parents, graph.hashes, self.dimensions, self.seed, ancestors_near=hierarchy
        )
        softmax = SoftmaxLoss(
            pairs, graph.undirected().adjacency, negatives, graph.hashes, self.seed
        )
        if last := graph.last_solution(self.dimensions):
            epochs = -(-self.epochs // _RESUMED_SHARE)
            points, loss = _resume(partial(graft, points, parents), *last, softmax, epochs, context)
        else:
            loss = _train(points, softmax, epochs := self.epochs, context)
        stopped = f"finished {epochs:,} epochs on {pairs.nnz:,} pairs"
        return Fit(points.to_ball()[np.argsort(order)], loss, stopped)

    def _is_hierarchy(self, graph: Graph, context: Context) -> bool:
        if not graph.directed:
            if self.closure:
                context.note("An undirected graph has no ancestors, so poincare ignores closure.")
            return False
        if self.closure is not None:
            return self.closure
        if (share := share_on_cycles(graph.adjacency)) > _MOST_ON_CYCLES:
            context.note(
                f"{share:.0%} of the nodes lie on cycles, so poincare takes the graph for no "
                "hierarchy and trains on its edges alone. Set closure to choose."
            )
            return False
        return True

    def _count_negatives(self, pairs: csr_array) -> int:
        """A node with many pairs leans harder on its estimate of the softmax's sum."""
        size: int = pairs.shape[0]
        wanted = min(2 * pairs.nnz // size, _NEGATIVES_IN_ALL // size, _MOST_NEGATIVES)
        return self.negatives or max(wanted, _FEWEST_NEGATIVES)


def _train(
    points: PolarPoints,
    softmax: SoftmaxLoss,
    epochs: int,
    context: Context,
    fixed: Mask | None = None,
) -> float:
    """Move the points that are not fixed, and return the final loss."""
    descent = Descent(points)
    for epoch in range(epochs):
        done = (epoch + 0.5) / epochs
        emphasis = _EMPHASIS * min(1, (1 - done) / _FADING)
        rate = min(done / _BURN_IN, 1, (1 - done) / _COOLING)
        gradient = softmax.evaluate(points, emphasis)[1]
        if fixed is not None:
            gradient.stiffness[fixed] = 0
        descent.step(gradient, rate)
        context.progress(epoch + 1, epochs)
    return softmax.evaluate(points)[0]


def _resume(
    start: Callable[[Floats, Mask], PolarPoints],
    last: Floats,
    known: Mask,
    softmax: SoftmaxLoss,
    epochs: int,
    context: Context,
) -> tuple[PolarPoints, float]:
    """Move only the nodes that gain by it, unless moving all is clearly better.

    Near the rim the slightest turn is a long way, so training all would rewrite every vector.
    """
    free = start(last, known)
    for _ in range(_SEARCHES):
        softmax.evaluate(free)
    before = softmax.costs.copy()
    free_loss = _train(free, softmax, epochs, context)
    fixed = known & (before < softmax.costs + _WORTH_A_MOVE)
    points = start(last, fixed)
    loss = _train(points, softmax, epochs, context, fixed)
    return (points, loss) if loss < free_loss + _PRICE_OF_STAYING else (free, free_loss)


def _close(edges: csr_array, context: Context) -> csr_array:
    """Return the pairs of a node and an ancestor."""
    size = edges.shape[0]
    forks, joins = np.sum(np.diff(edges.indptr) > 1), np.sum(np.bincount(edges.indices) > 1)
    if forks > 10 * joins and np.mean(np.diff(edges.indptr) == 0) > 0.25:
        context.note(
            "The edges seem to run from parent to child, and poincare reads them as child to "
            "parent. Reverse them, or leave the graph undirected."
        )
    closure, limit = transitive_closure(
        edges, max(_ANCESTORS_PER_NODE * size, _PAIRS_ALWAYS_ALLOWED)
    )
    if limit is not None:
        context.note(
            f"The transitive closure is too large, so poincare trains each node on its {limit:,} "
            "nearest ancestors, or on all its parents if they are more."
        )
    return closure
