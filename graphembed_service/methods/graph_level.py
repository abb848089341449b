"""One vector for each whole graph."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.sparse import issparse

from graphembed_service.core.arrays import Floats, Integers
from graphembed_service.core.context import Context
from graphembed_service.core.embedding import MOST_DIMENSIONS
from graphembed_service.core.errors import DataError
from graphembed_service.core.graph import Graph
from graphembed_service.core.keys import as_keys, key_order
from graphembed_service.core.memory import require_memory
from graphembed_service.methods.base import EmbeddingMethod
from graphembed_service.methods.fastrp import FastRP
from graphembed_service.methods.inputs import as_graph
from graphembed_service.methods.parameters import Parameters, log_notes
from graphembed_service.methods.signatures import pooled_signatures, spectral_signatures
from graphembed_service.numerics.blocks import row_norms, unit_rows
from graphembed_service.numerics.random import keyed_noise
from graphembed_service.numerics.threads import single_threaded_blas

# Few enough for a batch's blocks to stay in the cache.
_NODES_PER_BATCH = 4096


class GraphEmbedding(Parameters):
    """Give each graph a finite, non-zero vector, to be compared by cosine.

    >>> def ring(size):
    ...     return np.roll(np.eye(size), 1, axis=1) + np.roll(np.eye(size), -1, axis=1)
    >>> small, large, clique = GraphEmbedding().fit_transform([ring(9), ring(90), 1 - np.eye(9)])
    >>> round(float(small @ large), 3), bool(small @ clique < 0.3)
    (1.0, True)
    """

    signature: Literal["concatenated", "pooled", "spectral"] = "pooled"
    """`concatenated` lays node vectors end to end in key order, for graphs on the same nodes.
    `pooled` says what kinds of node a graph has, and `spectral` how its eigenvalues are spread;
    those two do not depend on keys, order or size."""

    dimensions: int = Field(default=128, ge=1, le=MOST_DIMENSIONS)
    """Length of each vector. For `concatenated` with no method given, that of each node's part."""

    seed: int = Field(default=0, ge=0)
    """Fixes the random choices of `pooled` and `concatenated`. Compare vectors of one seed only."""

    steps: int = Field(default=16, ge=1, le=500)
    """For `spectral`: how far from a node it looks. More steps tell nearer eigenvalues apart."""

    samples: int = Field(default=256, ge=1)
    """For `spectral`: the fewest nodes that stand for a graph too large to use them all."""

    def embed_graphs(
        self, graphs: Sequence[Graph], context: Context, method: EmbeddingMethod | None = None
    ) -> Floats:
        """Return a float32 row for each graph. Only `concatenated` uses `method`."""
        for position, graph in enumerate(graphs):
            if not graph.n_nodes:
                raise DataError(f"Graph {position} of the list has no nodes. Leave it out.")
        with single_threaded_blas():
            if self.signature == "concatenated":
                # FastRP draws from the keys, so its axes mean the same in every graph.
                method = method or FastRP(dimensions=self.dimensions, seed=self.seed)
                return _concatenate(graphs, method, context)
            return self._sign(graphs, context)

    def fit_transform(
        self,
        graphs: Iterable[Any],
        y: None = None,
        *,
        directed: bool | None = None,
        method: EmbeddingMethod | None = None,
    ) -> Floats:
        """Embed a list of square arrays, pandas edge tables or networkx graphs."""
        is_matrix = issparse(graphs) or (isinstance(graphs, np.ndarray) and graphs.ndim == 2)
        if is_matrix or isinstance(graphs, pd.DataFrame) or hasattr(graphs, "is_directed"):
            raise TypeError("This is one graph. Pass a list of graphs, such as [graph].")
        context = Context()
        converted = [as_graph(graph, directed, context) for graph in graphs]
        vectors = self.embed_graphs(converted, context, method)
        log_notes(context)
        return vectors

    def _sign(self, graphs: Sequence[Graph], context: Context) -> Floats:
        if self.signature == "spectral" and any(graph.directed for graph in graphs):
            context.note("The spectral signature ignores direction.")
        vectors = np.empty((len(graphs), self.dimensions), np.float32)
        done, total = 0, sum(graph.n_nodes for graph in graphs)
        nodes = 0

        def progress(share: float) -> None:
            context.progress(done + share * nodes, total)

        for positions in _batches(graphs):
            batch = [graphs[position] for position in positions]
            done, nodes = done + nodes, sum(graph.n_nodes for graph in batch)
            if self.signature == "pooled":
                rows = pooled_signatures(batch, self.dimensions, self.seed)
            else:
                rows = spectral_signatures(
                    batch, self.dimensions, self.steps, self.samples, progress
                )
            vectors[positions] = unit_rows(rows)
            progress(1)
        return vectors


def _batches(graphs: Sequence[Graph]) -> Iterator[list[int]]:
    """Group the positions of graphs of like size."""
    batch: list[int] = []
    for position in sorted(range(len(graphs)), key=lambda position: graphs[position].n_nodes):
        if batch and (len(batch) + 1) * graphs[position].n_nodes > _NODES_PER_BATCH:
            yield batch
            batch = []
        batch.append(position)
    if batch:
        yield batch


def _concatenate(graphs: Sequence[Graph], method: EmbeddingMethod, context: Context) -> Floats:
    slots, n_slots = _slots(graphs)
    shape = (len(graphs), n_slots, method.dimensions)
    require_memory(
        4 * float(np.prod(shape, dtype=float)),
        f"Concatenating {len(graphs):,} graphs over {n_slots:,} keys",
        "Lower the dimensions, or use the pooled signature.",
    )
    vectors = np.zeros(shape, np.float32)
    for position, graph in enumerate(graphs):
        vectors[position, slots[position]] = _node_vectors(graph, method, context)
        context.progress(position + 1, len(graphs))
    return vectors.reshape(len(graphs), n_slots * method.dimensions)


def _slots(graphs: Sequence[Graph]) -> tuple[list[Integers], int]:
    """Return each node's rank among the keys of all graphs, and the number of those."""
    seen: dict[tuple[str, Any], int] = {}
    numbers = []
    for graph in graphs:
        labels = [""] * graph.n_nodes if graph.labels is None else graph.labels.tolist()
        nodes = zip(labels, graph.keys.tolist(), strict=True)
        numbers.append(np.array([seen.setdefault(node, len(seen)) for node in nodes]))
    order = key_order(as_keys(key for _, key in seen), as_keys(label for label, _ in seen))
    ranks = np.argsort(order)
    return [ranks[row] for row in numbers], len(seen)


def _node_vectors(graph: Graph, method: EmbeddingMethod, context: Context) -> Floats:
    """A node with no edge gets a faint vector from its key, so that no graph is all zeros."""
    linked = graph.has_edge()
    vectors = np.zeros((graph.n_nodes, method.dimensions), np.float32)
    faint = 1.0
    if linked.any():
        quiet = Context(notes=context.notes)
        vectors[linked] = method.embed(graph.without_lone_nodes(), quiet).vectors
        faint = 1e-3 * float(row_norms(vectors[linked]).mean())
    if not linked.all():
        noise = keyed_noise(graph.hashes[~linked], method.dimensions, method.seed, "lone")
        vectors[~linked] = faint * unit_rows(noise)
    return vectors
