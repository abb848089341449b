"""NetMF, the default method."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from graphembed_service.core.arrays import Floats, Mask, spaced
from graphembed_service.core.context import Context
from graphembed_service.core.embedding import Fit, Theory
from graphembed_service.core.graph import Graph
from graphembed_service.methods.base import ComponentwiseMethod
from graphembed_service.methods.extensions import Extension, Saturating
from graphembed_service.numerics.blocks import gram, map_rows, row_norms, times, unit_rows
from graphembed_service.numerics.cells import assign_cells, deal_cells
from graphembed_service.numerics.product import SparseOperator
from graphembed_service.numerics.sparse import transitions
from graphembed_service.numerics.streaming_svd import StreamingSVD

_COLUMNS_PER_BATCH = 256
_ROWS_PER_AXIS = 64


class NetMF(ComponentwiseMethod):
    """Factorise the matrix that DeepWalk approximates by sampling (Qiu et al., 2018).

    M[i, j] = vol (P + ... + P^window)[i, j] / (window d_j) says how much likelier than chance a
    short walk from i is to be at j. The vectors are U √Σ from the SVD of its logarithm. The
    paper's form is `logarithm="truncated", degree_power=0, smoothing=0, center=False`.

    >>> ring = np.roll(np.eye(40), 1, axis=1)
    >>> vectors = NetMF(dimensions=8).fit_transform(ring + ring.T)
    >>> sorted(np.argsort(vectors @ vectors[5])[-3:].tolist())
    [4, 5, 6]
    """

    name: ClassVar = "netmf"
    theory: ClassVar = Theory(
        similarity="log of how much likelier than chance a short walk from i is to be at j",
        decoder="cosine of z_i and z_j",
        loss="share of that matrix's squared norm that the factors leave out",
    )

    window: int = Field(default=10, ge=1, le=100)
    """The longest walk counted."""

    columns: int = Field(default=2048, ge=1)
    """A larger component is cut into this many cells, and M has a column for each cell.
    At least twice `dimensions` are used. Time grows in proportion."""

    logarithm: Literal["smooth", "truncated"] = "smooth"
    """`smooth` is log(1 + M); `truncated` is log max(M, 1), which forgets pairs below chance."""

    degree_power: float = Field(default=0.5, ge=0, le=2)
    """The error in node j's column counts d_j to this power, since busy nodes are known best."""

    smoothing: float = Field(default=2 / 3, ge=0, le=1)
    """The share of each row that is replaced by the mean of its neighbours' before the SVD."""

    center: bool = True
    """Remove most of the direction that all vectors share, and scale them to length 1."""

    def works_by_rows(self) -> bool:
        return True

    def bytes_per_node(self) -> int:
        return 18 * self.dimensions + 1600

    def extension(self) -> Extension:
        return Saturating(unit_length=self.center)

    def embed_component(self, graph: Graph, context: Context) -> Fit:
        cells = assign_cells(
            graph.adjacency, graph.hashes, max(self.columns, 2 * self.dimensions), self.seed
        )
        volumes = np.bincount(cells, graph.degrees)
        relative_degrees = graph.degrees / graph.degrees.mean()
        importance = np.sqrt(np.bincount(cells, relative_degrees**self.degree_power))
        walk = SparseOperator(transitions(graph.adjacency))
        svd = StreamingSVD(graph.n_nodes, self.dimensions, min(_COLUMNS_PER_BATCH, len(volumes)))

        batches = deal_cells(cells, _COLUMNS_PER_BATCH)
        for done, batch in enumerate(batches, start=1):
            rarity = np.minimum(volumes.sum() / volumes[cells[batch.members]], 1e30)
            block = batch.mark(svd.next_columns(batch.width), rarity)
            self._walk_and_log(walk, block, importance[batch.cells].astype(np.float32))
            svd.absorb()
            context.progress(done, len(batches))

        if len(svd.squares) > self.dimensions and (last := graph.last_solution(self.dimensions)):
            vectors, loss = svd.mixed_factor(self._published_axes(svd, *last))
        else:
            vectors, loss = svd.left_factor(graph.hashes, self.seed)
        return Fit(_center(vectors) if self.center else vectors, loss, "closed form")

    def _published_axes(self, svd: StreamingSVD, published: Floats, known: Mask) -> Floats:
        """Of the directions that nearly tie for the last places, keep the published ones.

        Otherwise the least change to the graph swaps some, and that moves every vector.
        """
        rank = self.dimensions
        squares = svd.squares[: rank + max(8, rank // 4)]
        rows = np.flatnonzero(known)[spaced(int(known.sum()), _ROWS_PER_AXIS * rank)]
        wide, _ = svd.mixed_factor(np.eye(len(squares)), rows)
        # A lean towards the stronger directions keeps many refreshes from wandering off.
        lean, axes = np.minimum(squares / squares[rank], 2)[:, None], np.eye(len(squares), rank)
        for _ in range(2):
            given = _center(wide, axes) if self.center else wide
            products = gram(given, given)
            products += 1e-6 * np.diag(np.diag(products) + 1e-30)
            axes = np.linalg.qr(lean * np.linalg.solve(products, gram(given, published[rows])))[0]
        return axes

    def _walk_and_log(self, walk: SparseOperator, block: Floats, importance: Floats) -> None:
        def weighted_log(rows: slice) -> Floats:
            ratios = block[rows] + 1 if self.logarithm == "smooth" else np.maximum(block[rows], 1)
            np.log(ratios, out=ratios)
            ratios *= importance
            return ratios

        walk.power_sum(block, [0] + [1 / self.window] * self.window, out=block)
        map_rows(weighted_log, block)
        if self.smoothing:
            walk.recur(block, [(self.smoothing, 1 - self.smoothing, 0)], out=block)


def _center(vectors: Floats, axes: Floats | None = None) -> Floats:
    """With `axes`, only a row's part along those counts for its length."""

    def scaled(rows: Floats) -> Floats:
        if axes is None:
            return unit_rows(rows)
        return rows / np.maximum(row_norms(times(rows, axes)), 1e-30)[:, None]

    vectors = scaled(vectors)
    # Not all of the mean: in a star every row is the mean, and only rounding would be left.
    vectors -= 0.9 * vectors.mean(axis=0, dtype=np.float64)
    return scaled(vectors)
