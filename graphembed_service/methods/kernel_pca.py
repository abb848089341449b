"""Kernel principal component analysis."""

from typing import Any, ClassVar, Self

import numpy as np
from pydantic import PrivateAttr
from scipy.spatial.distance import pdist

from graphembed_service.core.arrays import Floats, Integers
from graphembed_service.core.context import Context
from graphembed_service.core.embedding import Embedding, Fit, Geometry, Theory
from graphembed_service.core.errors import ConfigurationError
from graphembed_service.core.graph import Graph
from graphembed_service.core.points import Points
from graphembed_service.methods.base import EmbeddingMethod
from graphembed_service.methods.components import embed_components
from graphembed_service.methods.graph_kernels import GRAPH_KERNELS
from graphembed_service.methods.kernel_choice import KernelChoice, describe
from graphembed_service.methods.kernels import Kernel
from graphembed_service.methods.landmarks import Landmarks, learn_landmarks
from graphembed_service.methods.laplacians import count_sizeable, find_components
from graphembed_service.methods.packing import place_by_translation
from graphembed_service.methods.parameters import log_notes
from graphembed_service.methods.placement import fill_out
from graphembed_service.methods.point_inputs import as_points, holds_points
from graphembed_service.methods.point_kernels import (
    Coordinates,
    count_landmarks,
    principal_coordinates,
)
from graphembed_service.numerics.distinct import DistinctRows
from graphembed_service.numerics.random import draw
from graphembed_service.numerics.threads import single_threaded_blas

_WIDTH_SAMPLE = 1000


class KernelPCA(KernelChoice, EmbeddingMethod):
    """Principal components in a kernel's feature space (Schölkopf, Smola and Müller, 1998).

    The coordinates are V √Λ for the largest positive eigenvalues of the centred kernel.

    >>> line = [[0, 0], [3, 4], [6, 8]]
    >>> abs(KernelPCA(kernel="linear", dimensions=1).fit_transform(line)).round(4).ravel()
    array([5., 0., 5.], dtype=float32)
    """

    name: ClassVar = "kernel-pca"
    theory: ClassVar = Theory(
        similarity="centred kernel K[i, j], between points or the nodes of a graph",
        decoder="z_i . z_j, so |z_i - z_j| is the distance in the kernel's feature space",
        loss="share of the kernel's variance that the coordinates leave out",
    )
    geometry: ClassVar = Geometry.EUCLIDEAN
    takes_pairs: ClassVar = False

    _points: Points | None = PrivateAttr(default=None)

    def pieces(self, graph: Graph) -> Integers:
        if not graph.adjacency.nnz:
            return np.zeros(graph.n_nodes, np.int64)
        # Each component that shares the kernel takes a dimension just to stand apart. So tiny
        # ones, and all if there are too many, are embedded by themselves and placed aside.
        member = find_components(graph)
        sizeable = count_sizeable(np.bincount(member))
        sharing = sizeable if sizeable - 1 <= self.dimensions // 2 else 1
        return np.maximum(member - sharing + 1, 0)

    def embed_graph(self, graph: Graph, context: Context) -> Fit:
        shares_kernel = self.pieces(graph) == 0
        if shares_kernel.all():
            return self._embed_together(graph, context)
        main, rest = np.flatnonzero(shares_kernel), np.flatnonzero(~shares_kernel)
        fit = self._embed_together(graph.subgraph(main), context)
        aside = embed_components(
            graph.subgraph(rest),
            self._embed_together,
            lambda fits, _: place_by_translation([part.vectors for part in fits], self.dimensions),
            Context(context.listener),
        )
        placed = place_by_translation([fit.vectors, aside.vectors], self.dimensions)
        return Fit(placed[np.argsort(np.append(main, rest))], fit.loss, fit.stopped)

    def embed_points(self, points: Points, context: Context) -> Embedding:
        """Embed every point. The result's graph has no edges, unless the kernel needs them."""
        if self.kernel in GRAPH_KERNELS and points.n_nodes > 1:
            return self.embed(self._neighbour_graph(points, context), context)
        with single_threaded_blas():
            rows = self._prepare(points, self._point_kind, context)
            kernel = self.point_kernel(rows)
            landmarks = count_landmarks(len(rows), self.dimensions, self.landmarks)
            found = principal_coordinates(
                kernel, rows, self.dimensions, landmarks, self.seed, context
            )
            fit = _as_fit(found, found.vectors[rows.positions], context)
            hashes = rows.hashes[rows.positions]
            vectors = fill_out(fit, self.geometry, hashes, self.dimensions, self.seed)
        return Embedding(points.as_graph(), vectors, self.geometry, fit.loss, fit.stopped, False)

    def fit(
        self, graph: Any, y: None = None, *, points: bool | None = None, **options: Any
    ) -> Self:
        """Embed points (a dense array or pandas table) or a graph (a scipy sparse array, a
        networkx graph, or a table with `source` and `target`). `points` overrides that reading.
        """
        context, self._points = Context(), None
        if not holds_points(graph, False if options.get("directed") else points, context):
            return super().fit(graph, **options)
        if options.get("features") is not None:
            raise ConfigurationError(
                "Features are joined to graphs. Add them to the points instead."
            )
        read = as_points(graph)
        embedding = self.embed_points(read, context)
        log_notes(context)
        order = np.argsort(read.origins)
        self._fitted = read.keys[order], embedding.vectors[order], embedding
        self._points = read
        return self

    def transform(self, graph: Any, **options: Any) -> Floats:
        """After a fit on points, return the coordinates of other points."""
        if self._points is None:
            return super().transform(graph, **options)
        embedding, new = self._result()[2], as_points(graph)
        learnt = learn_landmarks(self, self._points.values, self.point_kernel)
        learnt["vectors"] = embedding.vectors[learnt["rows"]]
        return Landmarks(learnt).vectors(new.values)[np.argsort(new.origins)]

    def fit_transform(self, graph: Any, y: None = None, **options: Any) -> Floats:
        """Fit, and return `embedding_`."""
        return self.fit(graph, **options).embedding_

    def _embed_together(self, graph: Graph, context: Context) -> Fit:
        kernel = self._graph_kernel(self.width, self.seed)
        found = kernel.coordinates(graph, self.dimensions, context, centre=True)
        return _as_fit(found, found.vectors, context)

    def point_kernel(self, rows: DistinctRows) -> Kernel:
        """With no width given, the RBF takes the median distance."""
        distances = pdist(rows.values[draw(rows.hashes, _WIDTH_SAMPLE, self.seed)])
        usual = float(np.median(distances[distances > 0])) if distances.any() else 1.0
        return self._kernel(self._point_kind, self.width or usual)


def _as_fit(found: Coordinates, vectors: Floats, context: Context) -> Fit:
    loss = found.left_out and found.left_out / (found.left_out + float(found.eigenvalues.sum()))
    return Fit(vectors, loss, describe(found, context))
