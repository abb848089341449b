"""Multidimensional scaling."""

from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

from graphembed_service.core.arrays import Floats, Hashes
from graphembed_service.core.context import Context
from graphembed_service.core.embedding import Fit, Geometry, Theory
from graphembed_service.core.errors import DataError
from graphembed_service.core.graph import Graph, entry_rows
from graphembed_service.core.memory import require_memory
from graphembed_service.methods.base import ComponentwiseMethod
from graphembed_service.methods.extensions import Extension, LeastStress
from graphembed_service.methods.packing import place_by_translation
from graphembed_service.numerics.classical_scaling import classical_scaling, landmark_scaling
from graphembed_service.numerics.dissimilarities import Dissimilarities, is_complete, measure
from graphembed_service.numerics.gaps import fill_gaps
from graphembed_service.numerics.random import draw, keyed_noise
from graphembed_service.numerics.sparse import without_loops
from graphembed_service.numerics.stress import (
    AnchoredStress,
    EdgeStress,
    FullStress,
    Stress,
    estimate_stress,
    majorize,
)

# All pairs are fitted while a pass over them, and a search from every node, each cost less.
_MOST_WORK = 4 * 10**9
_FEWEST_PIVOTS, _MOST_TABLE_ENTRIES = 512, 2**29
# A node's edges together weigh this share of its pairs with pivots.
_EDGE_PULL = 1 / 32
# Beyond these, a vector's squared length would not fit in float32.
_SHORTEST, _LONGEST = 1e-15, 1e15


class MDS(ComponentwiseMethod):
    """Make distances between vectors match dissimilarities between nodes (Kruskal, 1964).

    It starts from classical scaling and lowers the stress by majorisation (de Leeuw, 1977). A
    large component fits only its edges and the pairs that hold one of a sample of pivots.

    >>> path = np.eye(3, k=1) + np.eye(3, k=-1)
    >>> ends = MDS(dimensions=2).fit_transform(path)[[0, 2]]
    >>> round(float(np.linalg.norm(ends[0] - ends[1])), 4)
    2.0
    """

    name: ClassVar = "mds"
    theory: ClassVar = Theory(
        similarity="dissimilarity S[i, j]: the length of a shortest path, or given",
        decoder="|z_i - z_j|",
        loss="stress: sum over pairs of (S[i, j] - |z_i - z_j|)^2",
    )
    geometry: ClassVar = Geometry.EUCLIDEAN
    equates_twins: ClassVar = False

    dissimilarity: Literal["strengths", "lengths", "hops", "precomputed"] = "strengths"
    """Shortest paths on which an edge's length is 1 / weight (`strengths`), its weight (`lengths`)
    or 1 (`hops`). With `precomputed` the weights are the dissimilarities, and others unknown."""

    solver: Literal["stress", "classical"] = "stress"
    """`classical` fits inner products instead, by eigenvectors: quicker, but at a higher stress."""

    pivots: int | None = Field(default=None, ge=2)
    """Fit only pairs that hold one of this many nodes, and at least twice `dimensions`.
    If unset, a small component fits all pairs and a large one picks a number."""

    tolerance: float = Field(default=3e-6, gt=0, lt=1)
    """Stop when three passes in a row each lower √(stress / Σ S²) by less than this."""

    max_passes: int = Field(default=1000, ge=1)
    """Stop after this many passes in any case, with a note."""

    def follows_direction(self) -> bool:
        # Summing opposite edges suits strengths, but would double a length.
        return self.dissimilarity in ("lengths", "precomputed")

    def extension(self) -> Extension:
        return LeastStress()

    def as_seen(self, graph: Graph, context: Context) -> Graph:
        graph = super().as_seen(graph, context)
        return replace(graph, adjacency=self._edge_lengths(graph, context), directed=False)

    def embed_component(self, graph: Graph, context: Context) -> Fit:
        """Here the graph's weights are lengths."""
        size, given = graph.n_nodes, self.dissimilarity == "precomputed"
        pivots = self._count_pivots(graph.adjacency)
        self._check_memory(size, pivots)
        known = measure(graph.adjacency, pivots, given, graph.hashes, self.seed, context)
        hashes = graph.hashes[known.order]
        has_gaps = given and not is_complete(graph.adjacency)

        if self.solver == "classical":
            points = classical_scaling(known.table, self.dimensions, hashes, self.seed, context)
            stopped = "closed form"
        else:
            points = self._start(known, hashes)
            last = self._last_points(graph, known, rival=points)
            points = points if last is None else last
            if pivots == size or last is None:
                among = FullStress(known.table[:pivots])
                points[:pivots], stopped = self._descend(among, points[:pivots], context)
            if pivots < size:
                # Pivots cannot tell apart nodes that lie between them; edges hold those together.
                edges = EdgeStress(known.lengths, _EDGE_PULL * pivots)
                points, stopped = self._descend(AnchoredStress(known.table, edges), points, context)
            if has_gaps:  # The paths that filled them were only a start.
                points, stopped = self._descend(EdgeStress(known.lengths), points, context)

        if has_gaps:
            loss = EdgeStress(known.lengths).evaluate(points, np.empty_like(points))
        else:
            loss = estimate_stress(known.table, points)
            stopped += f", on {pivots:,} pivots" if pivots < size else ""
        vectors = points[np.argsort(known.order), : self.dimensions]
        vectors -= vectors.sum(axis=0, dtype=np.float64) / size
        vectors *= known.unit
        return Fit(vectors, loss * known.unit**2, stopped)

    def arrange(self, fits: list[Fit], hashes: Hashes) -> Floats:
        return place_by_translation([fit.vectors for fit in fits], self.dimensions)

    def _edge_lengths(self, graph: Graph, context: Context) -> csr_array:
        """Return a symmetric matrix with no loops."""
        lengths = without_loops(graph.adjacency)
        if self.dissimilarity == "hops":
            lengths.data[:] = 1
        # The limits are each other's inverse, so they hold for strengths too.
        if (extreme := (lengths.data < _SHORTEST) | (lengths.data > _LONGEST)).any():
            entry = extreme.argmax()
            raise DataError(
                f"The edge from {graph.describe(entry_rows(lengths)[entry])} to "
                f"{graph.describe(lengths.indices[entry])} has weight {lengths.data[entry]:g}, and "
                f"mds takes {_SHORTEST:g} to {_LONGEST:g}. Rescale the weights, or drop such edges."
            )
        if self.dissimilarity == "strengths":
            lengths.data = 1 / lengths.data
        if graph.directed and self.dissimilarity == "lengths":
            context.note("mds needs symmetry, so it takes the shorter of two opposite edges.")
            lengths = lengths.power(-1).maximum(lengths.T.power(-1)).power(-1)
        elif graph.directed:
            context.note("mds needs symmetry, so it takes the mean of two opposite entries.")
            present = lengths.sign()
            lengths = (lengths + lengths.T).multiply((present + present.T).power(-1))
        return lengths

    def _count_pivots(self, lengths: csr_array) -> int:
        size: int = lengths.shape[0]
        given = self.dissimilarity == "precomputed"
        wanted = self.pivots
        if wanted is None:
            cost = size * (self.dimensions + 8)
            if lengths.data.min() < lengths.data.max():
                cost = max(cost, lengths.nnz + 40 * size)
            if size * cost <= _MOST_WORK or (given and is_complete(lengths)):
                return size
            wanted = max(_FEWEST_PIVOTS, 4 * self.dimensions, _MOST_WORK // 4 // cost)
            wanted = min(wanted, _MOST_TABLE_ENTRIES // size)
        return min(max(wanted, 2 * self.dimensions), size)

    def _check_memory(self, size: int, pivots: int) -> None:
        needed = 4 * size * (pivots + 4 * min(self.dimensions, size))
        work = f"mds on {size:,} nodes and {pivots:,} pivots"
        require_memory(needed, work, "Lower pivots or dimensions.")

    def _start(self, known: Dissimilarities, hashes: Hashes) -> Floats:
        size, pivots = known.table.shape
        landmarks = draw(hashes[:pivots], max(200, 4 * self.dimensions), self.seed)
        points, left_out = landmark_scaling(
            known.table, landmarks, self.dimensions, hashes, self.seed
        )
        if left_out:
            # Majorisation never parts points that coincide, nor enters a dimension left empty.
            width = min(self.dimensions, size - 1)
            points = _widen(points, width)
            jitter = keyed_noise(hashes, width, self.seed, "jitter")
            points += jitter * (0.05 * left_out / width**0.5)
        return _widen(points, 2)

    def _last_points(self, graph: Graph, known: Dissimilarities, rival: Floats) -> Floats | None:
        """Return the published points in the table's terms, if they are the better start."""
        if not (last := graph.last_solution(self.dimensions)):
            return None
        points, is_old = last
        fill_gaps(graph.adjacency.sign(), points, is_old)
        points -= points.mean(axis=0, dtype=np.float64)
        points /= known.unit
        jitter = keyed_noise(graph.hashes[~is_old], self.dimensions, self.seed, "jitter")
        points[~is_old] += jitter * (known.lengths.data.mean() / self.dimensions**0.5)
        points = _widen(points[known.order], 2)
        stresses = [estimate_stress(known.table, each) for each in (points, rival)]
        return points if stresses[0] < stresses[1] else None

    def _descend(self, stress: Stress, start: Floats, context: Context) -> tuple[Floats, str]:
        descent = majorize(stress, start, self.tolerance, self.max_passes, context)
        if descent.converged:
            return descent.points, f"the stress settled after {descent.passes} passes"
        context.note(f"mds was still improving after {self.max_passes} passes. Raise max_passes.")
        return descent.points, f"reached the limit of {self.max_passes} passes"


def _widen(points: Floats, width: int) -> Floats:
    if points.shape[1] >= width:
        return points
    wide = np.zeros((len(points), width), np.float32)
    wide[:, : points.shape[1]] = points
    return wide
