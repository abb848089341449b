"""Similarity graphs from points."""

from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, PrivateAttr, model_validator
from scipy.sparse import csr_array, diags_array
from scipy.spatial import KDTree

from graphembed_service.core.arrays import Floats, Integers
from graphembed_service.core.context import Context
from graphembed_service.core.graph import Graph
from graphembed_service.core.memory import require_memory
from graphembed_service.core.points import Points
from graphembed_service.core.weights import LEAST_WEIGHT
from graphembed_service.methods.kernels import KernelSettings, rescale
from graphembed_service.methods.parameters import log_notes
from graphembed_service.methods.point_inputs import as_points
from graphembed_service.numerics.blocks import map_rows
from graphembed_service.numerics.distinct import DistinctRows
from graphembed_service.numerics.neighbours import nearest, pairs_within
from graphembed_service.numerics.sparse import without_loops

_DECAY = 1.5
# Without a floor, two outliers side by side would be all but a component, and take a cluster.
_LEAST_TUNED_WEIGHT = 0.01
# An edge that only one end chose mostly leads from a sparse region into a dense one.
_ONE_SIDED_SHARE = 0.1
_BYTES_PER_NEIGHBOUR = 120


class SimilaritySettings(KernelSettings):
    """How points become a graph."""

    kernel: Literal["rbf", "neighbours", "threshold", "polynomial", "cosine"] = "rbf"
    """An edge's weight. `neighbours` and `threshold` give 1; `rbf` with no width tunes one for
    each point."""

    neighbours: int = Field(default=10, ge=1)
    """Link each point to this many nearest. As many as there are points gives the full matrix."""

    radius: float | None = Field(default=None, gt=0)
    """For `threshold`: link all points that are at most this far apart."""

    @model_validator(mode="after")
    def _check_kernel(self) -> Self:
        if (self.kernel == "threshold") != (self.radius is not None):
            raise ValueError(
                "The kernel 'threshold' and a radius go together: set both or neither."
            )
        if self.width is not None and self.kernel != "rbf":
            raise ValueError(
                f"The kernel {self.kernel!r} has no width. Leave it out, or use 'rbf'."
            )
        return self

    @property
    def _tunes_itself(self) -> bool:
        return self.kernel == "rbf" and self.width is None

    def _link(self, rows: DistinctRows, context: Context) -> csr_array:
        """Return the symmetric similarities among distinct points, with an empty diagonal."""
        size, count = len(rows), min(self.neighbours, len(rows) - 1)
        if self.radius is not None:
            pairs = pairs_within(rows.values, self.radius)
            return pairs + pairs.T
        if not count:
            return csr_array((size, size))
        require_memory(
            _BYTES_PER_NEIGHBOUR * size * count,
            f"Linking {size:,} points to {count:,} neighbours each",
            "Lower neighbours.",
        )
        distances, others = _without_self(*nearest(rows.values, rows.values, count + 1, context))
        if self._tunes_itself:
            widths = distances.mean(axis=1)
            chosen = by_row(tuned_weights(distances, widths[:, None], widths[others]), others, size)
            mutual = chosen.minimum(chosen.T)
            return mutual + _ONE_SIDED_SHARE * (chosen.maximum(chosen.T) - mutual)
        weights = map_rows(
            lambda run: self._weigh(rows.values[run, None], rows.values[others[run]]),
            np.empty(others.shape),
        )
        if (weights < -1e-12 * np.abs(weights).max()).any():
            context.note("Some neighbours have a negative similarity, which makes no edge.")
        chosen = by_row(_without_faint(weights), others, size)
        return chosen.maximum(chosen.T)

    def _weigh(self, left: Floats, right: Floats) -> Floats:
        if self._tunes_itself or self.kernel in ("neighbours", "threshold"):
            return np.ones(right.shape[:-1])
        return self._kernel(self.kernel, self.width).pairs(left, right)

    def _self_similarities(self, rows: DistinctRows) -> Floats:
        weights = self._weigh(rows.values, rows.values)
        return _without_faint(weights)


class SimilarityGraph(SimilaritySettings):
    """Link each point to its nearest, for any method that takes a graph.

    The default weight is an RBF whose width follows the density around each end (Zelnik-Manor
    and Perona, 2004).

    >>> SimilarityGraph(kernel="threshold", radius=1.5).fit_transform([[0], [1], [5]]).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 0., 0.]])
    """

    _fitted: Points | None = PrivateAttr(default=None)

    def build(self, points: Points, context: Context, *, loops: bool = False) -> Graph:
        """Return an undirected graph on all the points; with `loops`, each is similar to itself.

        Equal points count as one neighbour. Each has that one's edges, and one to the first.
        """
        rows = self._prepare(points, self.kernel, context)
        own = self._self_similarities(rows)
        similar = self._link(rows, context) + diags_array(own)
        nodes = np.arange(points.n_nodes)
        every = by_row(np.ones((len(nodes), 1)), rows.positions[:, None], len(rows))
        if self.radius is not None or self.neighbours >= len(nodes) - 1:
            pairs = rows.copies @ (similar.sign() @ rows.copies)
            require_memory(40 * pairs, f"A graph of {pairs:,.0f} pairs", "Link fewer neighbours.")
            adjacency = every @ similar @ every.T
        else:
            firsts = np.unique(rows.positions, return_index=True)[1]
            to_firsts = (
                every @ similar @ by_row(np.ones((len(rows), 1)), firsts[:, None], len(nodes))
            )
            adjacency = to_firsts.maximum(to_firsts.T)
        adjacency = without_loops(csr_array(adjacency))
        if loops:
            adjacency += diags_array(own[rows.positions])
        adjacency.sort_indices()
        return points.as_graph(adjacency)

    def fit_transform(self, points: Any, y: None = None) -> csr_array:
        """Return the similarities among the rows of an array or a pandas table, in their order."""
        context = Context()
        graph = self.build(read := as_points(points), context)
        log_notes(context)
        self._fitted = read
        return graph.subgraph(np.argsort(graph.origins)).adjacency

    def fit(self, points: Any, y: None = None) -> Self:
        self._fitted = as_points(points)
        return self

    def transform(self, points: Any) -> csr_array:
        """Return a row for each of these points, with its similarities to the fitted ones."""
        fitted = self._once_fitted(self._fitted)
        scale = self.column_scale(DistinctRows.of(fitted.values), self.kernel, Context())
        old, new = (
            rescale(each.values[np.argsort(each.origins)], scale, self.kernel == "cosine")
            for each in (fitted, as_points(points))
        )
        if self.radius is not None:
            near = KDTree(new).sparse_distance_matrix(
                KDTree(old), self.radius, output_type="ndarray"
            )
            return csr_array((np.ones(len(near)), (near["i"], near["j"])), (len(new), len(old)))
        distances, others = nearest(old, new, min(self.neighbours, len(old)), Context())
        if self._tunes_itself:
            widths = distances.mean(axis=1, keepdims=True)
            return by_row(tuned_weights(distances, widths, widths), others, len(old))
        weights = self._weigh(new[:, None], old[others])
        return by_row(_without_faint(weights), others, len(old))


def tuned_weights(distances: Floats, widths: Floats, other_widths: Floats) -> Floats:
    """Return the RBF of distances, with the geometric mean of the widths at their two ends."""
    areas = np.maximum(widths * other_widths, np.finfo(float).tiny)
    return np.maximum(np.exp(-_DECAY * distances**2 / areas), _LEAST_TUNED_WEIGHT)


def by_row(weights: Floats, columns: Integers, n_columns: int) -> csr_array:
    """Return the matrix whose row i holds `weights[i]` at `columns[i]`."""
    starts = np.arange(0, weights.size + 1, weights.shape[1])
    entries = weights.flatten(), columns.flatten(), starts
    matrix = csr_array(entries, shape=(len(weights), n_columns))
    matrix.sort_indices()
    matrix.eliminate_zeros()
    return matrix


def _without_faint(weights: Floats) -> Floats:
    return np.where(weights >= LEAST_WEIGHT, weights, 0)


def _without_self(distances: Floats, others: Integers) -> tuple[Floats, Integers]:
    # Where points coincide after scaling, a point need not be first among its own nearest.
    kept = others != np.arange(len(others))[:, None]
    kept[kept.all(axis=1), -1] = False
    return distances[kept].reshape(len(kept), -1), others[kept].reshape(len(kept), -1)
