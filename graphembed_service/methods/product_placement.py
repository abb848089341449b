"""Puts components into one space so that, by inner product, a node ranks its own first.

An inner product favours long vectors wherever they point. So turning components to random axes
is not enough: one stray pair with long vectors would be recommended to half the graph.
"""

from collections.abc import Callable
from functools import partial
from itertools import groupby

import numpy as np
from scipy.sparse.csgraph import connected_components

from graphembed_service.core.arrays import Floats, Hashes, slices
from graphembed_service.core.context import Context
from graphembed_service.core.embedding import Fit
from graphembed_service.core.graph import Graph
from graphembed_service.methods.components import embed_components
from graphembed_service.methods.placement import offset_reach, random_axes

type Solve = Callable[[int, Graph, Context], Fit]
"""Embeds a connected graph with at most this many columns in each half."""

_FEWEST_SHARED_AXES = 4
_NUMBERS_PER_BATCH = 4_000_000


def embed_apart(
    graph: Graph, solve: Solve, width: int, halves: bool, seed: int, context: Context
) -> Fit:
    """Embed each component, in `width` axes for each half.

    A component with most of the nodes keeps its products as they are, and has a product of 0
    with all other nodes: those get the last axes, a quarter of them or their share of the nodes.
    """

    def embed(part: Graph, axes: int, is_connected: bool) -> Fit:
        if is_connected and part.n_nodes > 1:
            return solve(axes, part, context)
        rank = axes - (axes >= _FEWEST_SHARED_AXES)  # One is left for the offset.
        place = partial(_share_axes, width=axes, sides=1 + halves, seed=seed)
        return embed_components(part, partial(solve, rank), place, context)

    # Strong components are quicker to find, and the same if there is no direction.
    count, member = connected_components(
        graph.adjacency, connection="weak" if graph.directed else "strong"
    )
    inside = member == np.bincount(member).argmax()
    others = graph.n_nodes - int(inside.sum())
    if not 0 < others < graph.n_nodes / 2 or width < 2 * _FEWEST_SHARED_AXES:
        fit = embed(graph, width, count == 1)
        return Fit(fit.vectors, fit.loss, fit.stopped, halves)

    spare = min(others, max(_FEWEST_SHARED_AXES, width // 4, width * others // graph.n_nodes))
    main = embed(graph.subgraph(np.flatnonzero(inside)), width - spare, True)
    rest = embed(graph.subgraph(np.flatnonzero(~inside)), spare, count == 2)
    vectors = np.zeros((graph.n_nodes, 1 + halves, width), np.float32)
    for fit, nodes, start in (main, inside, 0), (rest, ~inside, width - spare):
        part = fit.vectors.reshape(len(fit.vectors), 1 + halves, -1)
        vectors[nodes, :, start : start + part.shape[2]] = part
    loss = (main.loss or 0) + (rest.loss or 0)
    return Fit(vectors.reshape(graph.n_nodes, -1), loss, main.stopped, halves)


def _share_axes(fits: list[Fit], hashes: Hashes, width: int, sides: int, seed: int) -> Floats:
    """Give each component axes of its own if there are enough, and otherwise an offset."""
    # As two points of one space, a node's halves turn together and keep their products.
    parts = [
        fit.vectors.reshape(sides * len(fit.vectors), -1)
        if len(fit.vectors) > 1
        else np.zeros((sides, 1), np.float32)
        for fit in fits
    ]
    placed = np.zeros((sum(map(len, parts)), width), np.float32)
    if sum(part.shape[1] for part in parts) <= width:
        row = column = 0
        for part in parts:
            placed[row : row + len(part), column : column + part.shape[1]] = part
            row, column = row + len(part), column + part.shape[1]
    else:
        _offset(parts, hashes, placed, seed)
    return placed.reshape(len(placed) // sides, -1)


def _offset(parts: list[Floats], hashes: Hashes, placed: Floats, seed: int) -> None:
    """Scale all to one radius, turn each to random axes, and move it out along one more.

    All move equally far, so none outranks another's nodes, and the order within each is kept.
    """
    width = placed.shape[1]
    reach, done, row = 2 * offset_reach(len(parts), width), 0, 0
    for (size, columns), run in groupby(part.shape for part in parts):
        count = len(list(run))
        for batch in slices(count, max(1, _NUMBERS_PER_BATCH // (size * width))):
            chosen = slice(done + batch.start, done + batch.stop)
            stack = np.stack(parts[chosen], dtype=np.float64)
            radii = np.linalg.norm(stack, axis=2).max(axis=1)
            stack /= reach * np.where(radii > 0, radii, 1)[:, None, None]
            axes = random_axes(hashes[chosen], min(columns + 1, width), width, seed)
            moved = stack @ axes[:, :columns] + axes[:, -1:]
            placed[row : row + len(stack) * size] = moved.reshape(-1, width)
            row += len(stack) * size
        done += count
