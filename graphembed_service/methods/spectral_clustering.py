"""Spectral clustering."""

from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.sparse import csr_array, diags_array

from graphembed_service.core.arrays import Floats, Hashes, Integers
from graphembed_service.core.clustering import Clustering
from graphembed_service.core.context import Context
from graphembed_service.core.embedding import Theory
from graphembed_service.core.graph import Graph
from graphembed_service.core.points import Points
from graphembed_service.methods.clustering_base import ClusteringMethod, count_parts, tie_if
from graphembed_service.methods.cut_plan import Part, plan_cuts
from graphembed_service.methods.landmark_graph import tie_to_landmarks, vote
from graphembed_service.methods.laplacians import Laplacian, count_sizeable, find_components
from graphembed_service.methods.neighbour_graph import SimilaritySettings
from graphembed_service.numerics.blocks import unit_rows
from graphembed_service.numerics.distinct import DistinctRows
from graphembed_service.numerics.kmeans import Partition, kmeans, spanning_rows
from graphembed_service.numerics.neighbours import nearest
from graphembed_service.numerics.sparse import scale

_MOST_WITHOUT_LANDMARKS = 20_000
_LANDMARKS_PER_ROOT, _LANDMARKS_PER_CLUSTER = 16, 40
_SMALLEST_MEAN = 20


class SpectralClustering(SimilaritySettings, ClusteringMethod):
    """K-means on the eigenvectors of a Laplacian's smallest eigenvalues (von Luxburg, 2007).

    Points are first linked as by `SimilarityGraph`, whose parameters this shares.

    >>> import networkx as nx
    >>> method = SpectralClustering().fit(nx.barbell_graph(4, 0))
    >>> method.labels_.tolist(), str(method.gap_)
    ([0, 0, 0, 0, 1, 1, 1, 1], 'a clear gap, from 0.1134 to 1.083')
    """

    name: ClassVar = "spectral-clustering"
    theory: ClassVar = Theory(
        similarity="edge weight A[i, j], or a kernel between neighbouring points",
        decoder="whether i and j share a cluster",
        loss="normalised cut: sum over clusters of the share of their edge weight that leaves",
    )

    laplacian: Laplacian = "symmetric"
    """`symmetric` is I - D^-½ A D^-½, with rows scaled to length 1; `random-walk` is I - D⁻¹A;
    `unnormalized` is D - A."""

    regularization: float | None = Field(default=None, ge=0)
    """Raise each degree by this times the mean degree, so that twigs are not cut off. If unset,
    it is 1 for a graph with hubs or twigs, and 0 for other graphs and for points."""

    landmarks: int | None = Field(default=None, ge=100)
    """Cut a graph of this many landmarks in place of more points, under the default kernel.
    If unset, that starts past 20,000 points, with 16 √n landmarks or 40 for each cluster."""

    @model_validator(mode="after")
    def _check_regularization(self) -> Self:
        if self.regularization and self.laplacian == "unnormalized":
            raise ValueError("regularization needs the symmetric or the random-walk Laplacian.")
        return self

    def prepare(self, points: Points, context: Context) -> DistinctRows:
        return self._prepare(points, self.kernel, context)

    def cluster_components(
        self, graph: Graph, member: Integers, n_parts: int, context: Context
    ) -> Clustering:
        changed = self.model_dump(include={*SimilaritySettings.model_fields}, exclude_defaults=True)
        if changed:
            context.note(f"A graph is cut by its own edges, so this ignores {', '.join(changed)}.")
        return self._cut(graph, member, n_parts, self.clusters, context, of_points=False)

    def cluster_rows(
        self, rows: DistinctRows, clusters: int | None, context: Context
    ) -> Clustering:
        count = self._count_landmarks(len(rows), clusters or self.max_clusters)
        if count >= len(rows):
            # A point's degree grows with its copies, as the sum of theirs would.
            roots, own = np.sqrt(rows.copies), (rows.copies - 1) * self._self_similarities(rows)
            adjacency = scale(self._link(rows, context), roots, roots) + diags_array(own)
            return self._cut_points(
                adjacency, rows.values, rows.hashes, rows.copies, clusters, context
            )

        shares, chosen = tie_to_landmarks(rows, count, self.seed, context)
        weighted = scale(shares, np.sqrt(rows.copies))
        adjacency, sizes = (weighted.T @ weighted).tocsr(), shares.T @ rows.copies
        found = self._cut_points(
            adjacency, rows.values[chosen], rows.hashes[chosen], sizes, clusters, context
        )
        stopped = f"{found.stopped}, on {count:,} landmarks"
        return replace(found, ids=vote(shares, found.ids), stopped=stopped)

    def _count_landmarks(self, size: int, clusters: int) -> int:
        if not self._tunes_itself or (self.landmarks is None and size <= _MOST_WITHOUT_LANDMARKS):
            return size
        if self.landmarks:
            return max(self.landmarks, clusters)
        return max(int(_LANDMARKS_PER_ROOT * size**0.5), _LANDMARKS_PER_CLUSTER * clusters)

    def _cut_points(
        self,
        adjacency: csr_array,
        values: Floats,
        hashes: Hashes,
        sizes: Floats | Integers,
        clusters: int | None,
        context: Context,
    ) -> Clustering:
        """Cut a graph of points. A component that gets no cluster joins the nearest one."""
        adjacency.eliminate_zeros()
        adjacency.sort_indices()
        numbers = np.arange(len(values))
        graph = Graph(adjacency, False, numbers, hashes, numbers)
        member = find_components(graph, sizes)
        totals = np.bincount(member, sizes)
        # Points that have all their neighbours among themselves are a group, however few.
        sizeable = max(count_sizeable(totals), int(np.sum(totals > self.neighbours)))
        n_parts = count_parts(member, sizeable, clusters, context)
        found = self._cut(graph, member, n_parts, clusters, context, of_points=True)

        placed, strays = np.flatnonzero(found.ids >= 0), np.flatnonzero(found.ids < 0)
        if len(strays):
            distances, hosts = nearest(values[placed], values[strays], 1, context)
            order = np.argsort(distances[:, 0], kind="stable")
            closest = order[np.unique(member[strays[order]], return_index=True)[1]]
            found.ids[strays] = found.ids[placed[hosts[closest, 0]]][member[strays] - n_parts]
        return replace(found, gap=tie_if(sizeable > n_parts, found.gap), width=self.width)

    def _cut(
        self,
        graph: Graph,
        member: Integers,
        n_parts: int,
        clusters: int | None,
        context: Context,
        *,
        of_points: bool,
    ) -> Clustering:
        most, regularization = self.max_clusters, self.regularization
        if of_points:
            # Chance alone makes clumps of a neighbourhood or two.
            most = min(most, int(max(graph.n_nodes**0.5, graph.n_nodes / _SMALLEST_MEAN)))
            regularization = regularization or 0
        plan = plan_cuts(
            graph,
            member,
            n_parts,
            clusters=clusters,
            most=most,
            laplacian=self.laplacian,
            regularization=regularization,
            seed=self.seed,
            context=context,
        )
        # A lone cloud of points is common, and looks much like a graph's blurred communities.
        count = clusters or plan.suggest_count(most, guess=not of_points)
        ids, found = plan.cut(count, self._split, graph.n_nodes, context)
        stopped = max(found, key=lambda partition: partition.passes).stopped
        if plan.raised:
            stopped += f", with degrees raised by {plan.raised:.3g}"
        eigenvalues = plan.gaps.leading(clusters or max(count, most))
        loss = _normalized_cut(graph, ids)
        return Clustering(ids, count, eigenvalues, plan.gaps.at(count), loss, stopped)

    def _split(self, part: Part, count: int) -> Partition:
        if count == 1:
            return Partition(np.zeros(len(part.nodes), np.int64), np.ones((1, 1)), 0, 0)
        rows = part.modes.vectors[:, :count]
        if self.laplacian == "symmetric":
            rows = unit_rows(rows)
        else:
            rows = rows / np.sqrt(part.modes.masses)[:, None]
        weights, hashes = np.ones(len(rows)), part.graph.hashes
        return kmeans(rows, weights, count, hashes, self.seed, [spanning_rows(rows)])


def _normalized_cut(graph: Graph, ids: Integers) -> float:
    adjacency = graph.adjacency
    homes = np.repeat(ids, np.diff(adjacency.indptr)) + 1
    volumes = np.bincount(homes, adjacency.data)
    cuts = np.bincount(homes, adjacency.data * (homes != ids[adjacency.indices] + 1))
    return float(np.sum(cuts[volumes > 0] / volumes[volumes > 0]))
