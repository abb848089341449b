"""What every embedding method shares: its parameters, its promises and the Python interface."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import Field, PrivateAttr

from graphembed_service.core.arrays import Floats, Hashes, Integers, Keys
from graphembed_service.core.context import Context
from graphembed_service.core.decoder import Decoder, edge_decoder
from graphembed_service.core.embedding import MOST_DIMENSIONS, Embedding, Fit, Geometry, Theory
from graphembed_service.core.errors import ConvergenceError, DataError
from graphembed_service.core.graph import Graph
from graphembed_service.core.memory import require_memory
from graphembed_service.core.tables import as_frame
from graphembed_service.methods.components import embed_components
from graphembed_service.methods.extensions import Extension, Nystrom
from graphembed_service.methods.features import FeatureSettings, check_joinable, join_features
from graphembed_service.methods.inputs import as_features, as_graph
from graphembed_service.methods.laplacians import find_components
from graphembed_service.methods.parameters import Parameters, log_notes
from graphembed_service.methods.placement import fill_out, place_by_direction
from graphembed_service.methods.transform import Placed, place_beside, transform
from graphembed_service.numerics.decoders import decode, softmax
from graphembed_service.numerics.threads import single_threaded_blas


class EmbeddingMethod(Parameters):
    """Gives each node that has an edge a vector."""

    name: ClassVar[str]
    theory: ClassVar[Theory]
    geometry: ClassVar[Geometry] = Geometry.COSINE
    takes_pairs: ClassVar[bool] = True
    keeps_its_axes: ClassVar[bool] = False
    """If so, fits of different graphs are comparable as they are."""
    equates_twins: ClassVar[bool] = True
    """Its definition gives nodes with the same edges the same vector."""

    dimensions: int = Field(default=128, ge=1, le=MOST_DIMENSIONS)
    """Length of each vector, however small the graph."""

    seed: int = Field(default=0, ge=0)
    """With the nodes' keys, it fixes every random choice."""

    _fitted: tuple[Keys, Floats, Embedding] | None = PrivateAttr(default=None)

    @abstractmethod
    def embed_graph(self, graph: Graph, context: Context) -> Fit:
        """Embed a graph in which every node has an edge."""

    def follows_direction(self) -> bool:
        """If not, the method is given a directed graph with opposite edges summed."""
        return False

    def works_by_rows(self) -> bool:
        """If so, it asks no more of its blocks than `numerics.shards` gives."""
        return False

    def bytes_per_node(self) -> int:
        """About the least that a fit needs. A method whose need depends on more checks again."""
        return 12 * self.dimensions + 300

    def pieces(self, graph: Graph) -> Integers:
        """Number the sets of nodes that may move apart from the others, from the largest."""
        return find_components(graph)

    def extension(self) -> Extension:
        """Return the formula that places a new node."""
        return Nystrom()

    def as_seen(self, graph: Graph, context: Context) -> Graph:
        """Return the graph in the form that the method works on."""
        if graph.directed and not self.follows_direction():
            context.note(f"{self.name} needs a symmetric similarity, so it ignores direction.")
            return graph.undirected()
        return graph

    def embed(self, graph: Graph, context: Context) -> Embedding:
        """Embed the nodes that have an edge."""
        linked = graph.without_lone_nodes()
        if not linked.n_nodes:
            raise DataError("The graph has no edges, so there is nothing to embed.")
        if lone := graph.n_nodes - linked.n_nodes:
            context.note(f"Nodes with no edge get no vector; there are {lone:,}.")
        needed = linked.n_nodes * self.bytes_per_node() + 40 * linked.adjacency.nnz
        require_memory(needed, f"{self.name} on {linked.n_nodes:,} nodes", "Lower the dimensions.")
        with single_threaded_blas():
            fit = self.embed_graph(self.as_seen(linked, context), context)
            if not np.isfinite(fit.vectors).all():
                raise ConvergenceError(f"{self.name} overflowed. Narrow the range of the weights.")
            vectors = fill_out(fit, self.geometry, linked.hashes, self.dimensions, self.seed)
        return Embedding(
            linked, vectors, self.geometry, fit.loss, fit.stopped, fit.halves, fit.blocks
        )

    def fit(
        self, graph: Any, y: None = None, *, directed: bool | None = None, features: Any = None
    ) -> Self:
        """Embed a square scipy or numpy array, a pandas edge table or a networkx graph.

        A table is undirected unless `directed=True`; the others say which they are. `features`
        are smoothed and joined to the vectors: an array with a row for each of `nodes_`, or a
        pandas table indexed by key, each of whose columns is scaled by itself.
        """
        context = Context()
        whole = as_graph(graph, directed, context)
        # Ranks, because the origins of a subgraph have gaps.
        order = np.argsort(whole.origins)
        tables = as_features(features, whole.keys[order])
        if tables:
            check_joinable(self.geometry)
        embedding = self.embed(whole, context)
        rows = np.searchsorted(whole.origins[order], embedding.graph.origins)
        linked = [table[rows] for table in tables.values()]
        embedding = join_features(embedding, linked, FeatureSettings(), context, list(tables))
        log_notes(context)
        vectors = np.zeros((whole.n_nodes, embedding.vectors.shape[1]), embedding.vectors.dtype)
        vectors[rows] = embedding.vectors
        self._fitted = whole.keys[order], vectors, embedding
        return self

    def fit_transform(
        self, graph: Any, y: None = None, *, directed: bool | None = None, features: Any = None
    ) -> Floats:
        """Fit, and return `embedding_`."""
        return self.fit(graph, directed=directed, features=features).embedding_

    def place(self, graph: Any, *, features: Any = None) -> Placed:
        """Give the graph's new nodes vectors beside the fitted ones, which stay as they are.

        Only edges at new nodes are read, so the graph may hold just those, or all.
        """
        grown = as_graph(graph, self._result()[2].graph.directed, Context())
        return place_beside(self, self._result()[2], grown, features)

    def transform(self, graph: Any, *, features: Any = None) -> Floats:
        """Return a row for each node of the graph: fitted, placed, or else zeros with a warning.

        A matrix with a column for each of `nodes_` is read as the edges of a new node in each row.
        """
        return transform(self, *self._result(), graph, features)

    def score_pairs(self, pairs: Iterable[tuple[Any, Any]], decoder: str | None = None) -> Floats:
        """Decode pairs of keys, by the method's own decoder unless another is named.

        `softmax` is the second node's probability among all but the first.
        """
        embedding = self._result()[2]
        rows = {key: row for row, key in enumerate(embedding.graph.keys.tolist())}
        try:
            ends = np.array([(rows[a], rows[b]) for a, b in pairs], np.int64).reshape(-1, 2).T
        except KeyError as error:
            raise DataError(f"Node {error} has no vector. Name nodes that have an edge.") from None
        chosen = edge_decoder(embedding.geometry, embedding.halves, decoder)
        if chosen is Decoder.SOFTMAX:
            own = edge_decoder(embedding.geometry, embedding.halves)
            return softmax(own, embedding.vectors, *ends)
        return decode(chosen, *embedding.vectors[ends])

    def to_pandas(self) -> pd.DataFrame:
        """Return `embedding_`, indexed by `nodes_`."""
        return as_frame(self.nodes_, self.embedding_)

    @property
    def nodes_(self) -> Keys:
        """Each row's key: in a matrix's or networkx graph's own order, and sorted for a table."""
        return self._result()[0]

    @property
    def embedding_(self) -> Floats:
        """A row for each of `nodes_`. Only a node with no edge has a row of zeros."""
        return self._result()[1]

    @property
    def loss_(self) -> float | None:
        return self._result()[2].loss

    @property
    def stopped_(self) -> str:
        return self._result()[2].stopped

    def _result(self) -> tuple[Keys, Floats, Embedding]:
        return self._once_fitted(self._fitted)


class ComponentwiseMethod(EmbeddingMethod):
    """A method whose definition holds within each connected component."""

    @abstractmethod
    def embed_component(self, graph: Graph, context: Context) -> Fit:
        """Embed a connected graph of at least two nodes."""

    def embed_graph(self, graph: Graph, context: Context) -> Fit:
        return embed_components(graph, self.embed_component, self.arrange, context)

    def arrange(self, fits: list[Fit], hashes: Hashes) -> Floats:
        """Stack the components' vectors in one space. They come largest first, with a hash each."""
        return place_by_direction(fits, hashes, self.dimensions, self.seed)
