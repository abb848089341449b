"""Kernel K-means."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from scipy.spatial.distance import cdist

from graphembed_service.core.arrays import Floats, Integers
from graphembed_service.core.clustering import Clustering
from graphembed_service.core.context import Context
from graphembed_service.core.embedding import Theory
from graphembed_service.core.graph import Graph
from graphembed_service.core.memory import require_memory
from graphembed_service.core.points import Points
from graphembed_service.methods.clustering_base import ClusteringMethod
from graphembed_service.methods.cut_plan import Part, plan_cuts
from graphembed_service.methods.graph_kernels import GRAPH_KERNELS
from graphembed_service.methods.kernel_choice import KernelChoice, describe
from graphembed_service.methods.kernel_width import WidthSearch
from graphembed_service.methods.point_kernels import count_landmarks, principal_coordinates
from graphembed_service.numerics.blocks import unit_rows
from graphembed_service.numerics.distinct import DistinctRows
from graphembed_service.numerics.kmeans import (
    Partition,
    centres_of,
    kmeans,
    refine,
    split_directions,
)
from graphembed_service.numerics.random import draw

_SAMPLE_PER_CLUSTER, _SAMPLE_RANGE = 10, (800, 2500)
_COLUMNS, _COLUMNS_PER_CLUSTER = 64, 4
_WHOLE_GRAPH_KERNEL_UP_TO = 1000


class KernelKMeans(KernelChoice, ClusteringMethod):
    """K-means in a kernel's feature space (Dhillon, Guan and Kulis, 2004).

    A graph's kernel is first scaled to a unit diagonal, so that degrees do not make the clusters.

    >>> method = KernelKMeans().fit([[0], [0.1], [0.2], [5], [5.1]])
    >>> method.labels_.tolist(), str(method.gap_.clarity)
    ([0, 0, 0, 1, 1], 'clear')
    """

    name: ClassVar = "kernel-kmeans"
    theory: ClassVar = Theory(
        similarity="kernel K[i, j], between points or the nodes of a graph",
        decoder="whether i and j share a cluster",
        loss="sum of squared distances to the clusters' means in the kernel's feature space",
    )

    def cluster(self, data: Graph | Points, context: Context) -> Clustering:
        if isinstance(data, Points) and self.kernel in GRAPH_KERNELS:
            data = self._neighbour_graph(data, context)
        return super().cluster(data, context)

    def prepare(self, points: Points, context: Context) -> DistinctRows:
        return self._prepare(points, self._point_kind, context)

    def cluster_rows(
        self, rows: DistinctRows, clusters: int | None, context: Context
    ) -> Clustering:
        most = clusters or self.max_clusters
        size = max(int(np.clip(_SAMPLE_PER_CLUSTER * most, *_SAMPLE_RANGE)), 2 * most)
        sample = draw(rows.hashes, size, self.seed)
        require_memory(80 * len(sample) ** 2, f"Looking for {most:,} clusters", "Ask for fewer.")
        search = WidthSearch(self._distances(rows.values[sample]), rows.copies[sample], self.width)
        count = clusters or search.suggest_count(min(most, len(sample) // 2))
        reading, ids = search.split(count)
        kernel = self._kernel(self._point_kind, search.widest_keeping(reading.members, ids))

        columns = max(_COLUMNS, _COLUMNS_PER_CLUSTER * count)
        landmarks = count_landmarks(len(rows), columns, self.landmarks)
        columns = landmarks if landmarks == len(rows) else columns
        found = principal_coordinates(kernel, rows, columns, landmarks, self.seed, context)

        members = sample[reading.members]
        start = centres_of(found.vectors[members], rows.copies[members], ids)
        starts = [start] if len(start) == count else []
        if not starts or found.width is None or self.width is not None:
            # The kernel was not chosen to suit that start. Random ones stall among many columns,
            # so they run on the leading few.
            leading = kmeans(found.vectors[:, :count], rows.copies, count, rows.hashes, self.seed)
            starts.append(centres_of(found.vectors, rows.copies, leading.ids))
        best = refine(found.vectors, rows.copies, starts)
        return Clustering(
            best.ids,
            count,
            reading.values[: most + 1],
            reading.gap(count),
            best.loss + (found.left_out or 0),
            f"{best.stopped}; the kernel was {describe(found, context)}",
            found.width,
        )

    def cluster_components(
        self, graph: Graph, member: Integers, n_parts: int, context: Context
    ) -> Clustering:
        kernel = self._graph_kernel(self.width, self.seed)
        # A graph kernel's eigenvalues fall as the Laplacian's rise: a gap there is a ratio here.
        plan = plan_cuts(
            graph,
            member,
            n_parts,
            clusters=self.clusters,
            most=self.max_clusters,
            laplacian=self.laplacian,
            regularization=None,
            seed=self.seed,
            context=context,
        )
        count = self.clusters or plan.suggest_count(self.max_clusters, guess=True)
        values = plan.gaps.leading(self.clusters or max(count, self.max_clusters))
        kernel = replace(kernel, width=kernel.width_for(values[min(count, len(values) - 1)] or 1))

        def split(part: Part, share: int) -> Partition:
            size, weights = len(part.nodes), np.ones(len(part.nodes))
            if size == 1:
                return Partition(np.zeros(1, np.int64), np.ones((1, 1)), 0, 0)
            columns = max(_COLUMNS, _COLUMNS_PER_CLUSTER * share)
            columns = size if size <= _WHOLE_GRAPH_KERNEL_UP_TO else columns
            speaks = context if part is plan.parts[0] else Context()
            found = kernel.coordinates(part.graph, columns, speaks, centre=False)
            describe(found, speaks)
            features = unit_rows(found.vectors)
            ids = split_directions(unit_rows(part.modes.vectors[:, :share]), weights).ids
            return refine(features, weights, [centres_of(features, weights, ids)])

        ids, found = plan.cut(count, split, graph.n_nodes, context)
        stopped = max(found, key=lambda partition: partition.passes).stopped
        loss = sum(partition.loss for partition in found)
        return Clustering(ids, count, values, plan.gaps.at(count), loss, stopped, kernel.width)

    def _distances(self, sample: Floats) -> Floats:
        """Return distances between points for `rbf`, and in the feature space for other kernels."""
        if self.kernel != "polynomial":
            return cdist(sample, sample)
        matrix = self._kernel(self.kernel, None).matrix(sample, sample)
        own = matrix.diagonal()
        return np.sqrt(np.maximum(own + own[:, None] - 2 * matrix, 0))
