"""Embeds each connected component by itself, so that none uses up another's dimensions."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.sparse.csgraph import connected_components

from graphembed_service.core.arrays import Floats, Hashes
from graphembed_service.core.context import Context
from graphembed_service.core.embedding import Fit
from graphembed_service.core.graph import Graph
from graphembed_service.numerics.shards import stowed
from graphembed_service.numerics.threads import parallel_map

type EmbedComponent = Callable[[Graph, Context], Fit]
type Place = Callable[[list[Fit], Hashes], Floats]

# Up to this size, components of one shape are common enough to be solved only once.
_SHAPES_UP_TO = 16
# Up to this size, a component cannot keep several threads busy, so each thread takes its own.
_ONE_THREAD_UP_TO, _PER_BATCH = 2048, 64


def embed_components(graph: Graph, embed: EmbedComponent, place: Place, context: Context) -> Fit:
    """Return all components' vectors in one space, the sum of their losses, and why the
    largest one's solver stopped."""
    count, member = connected_components(graph.adjacency, directed=False)
    if count == 1 and graph.n_nodes > 1:
        return embed(graph, context)

    # Largest first, and within a component still by key.
    sizes = np.bincount(member)
    order = np.lexsort((member, -sizes[member]))
    bounds = np.append(0, np.cumsum(np.sort(sizes)[::-1])).tolist()
    grouped = graph.subgraph(order)
    quiet = Context(notes=context.notes)
    by_shape: dict[bytes, Fit] = {}

    def solve(start: int, stop: int) -> Fit:
        if stop - start == 1:
            return Fit(np.zeros((1, 1), np.float32), None, "nothing to solve")
        if stop - start > _SHAPES_UP_TO:
            return embed(grouped.block(start, stop), quiet if start else context)
        shape = b"".join(array.tobytes() for array in grouped.block_entries(start, stop))
        if shape not in by_shape:
            # A shared solution must not depend on whose keys it was found with.
            hashes = np.arange(stop - start, dtype=np.uint64)
            block = replace(grouped.block(start, stop), hashes=hashes, published=None)
            by_shape[shape] = embed(block, quiet)
        return by_shape[shape]

    fits: list[Fit] = []
    while len(fits) < count:
        batch = list(pairwise(bounds[len(fits) : len(fits) + _PER_BATCH + 1]))
        size = batch[0][1] - batch[0][0]
        if not fits or size > _ONE_THREAD_UP_TO:
            found = [solve(*batch[0])]
        elif size > _SHAPES_UP_TO:
            found = parallel_map(lambda ends: solve(*ends), batch)
        else:  # These are mostly Python's work, which threads would only slow.
            found = [solve(*ends) for ends in batch]
        is_own = size > _SHAPES_UP_TO
        fits += [replace(fit, vectors=stowed(fit.vectors)) for fit in found] if is_own else found
        context.progress(bounds[len(fits)], graph.n_nodes)

    placed = place(fits, grouped.hashes[bounds[:-1]])
    losses = [fit.loss for fit in fits if fit.loss is not None]
    return Fit(
        placed[np.argsort(order)], sum(losses) if losses else None, fits[0].stopped, fits[0].halves
    )
