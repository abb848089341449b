"""What every clustering method shares: its parameters, its promises and the Python interface."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import Field, PrivateAttr

from graphembed_service.core.arrays import Floats, Integers, Keys
from graphembed_service.core.clustering import Clarity, Clustering, Gap
from graphembed_service.core.context import Context
from graphembed_service.core.embedding import Theory
from graphembed_service.core.errors import DataError
from graphembed_service.core.graph import Graph
from graphembed_service.core.points import Points
from graphembed_service.core.tables import as_frame
from graphembed_service.methods.laplacians import count_sizeable, find_components
from graphembed_service.methods.parameters import Parameters, log_notes
from graphembed_service.methods.point_inputs import as_points_or_graph
from graphembed_service.numerics.distinct import DistinctRows
from graphembed_service.numerics.kmeans import number_by_size
from graphembed_service.numerics.threads import single_threaded_blas

# So few values, each of them repeated, are categories: there is no density to read.
_MOST_CATEGORIES = 10


class ClusteringMethod(Parameters):
    """Gives each node or point a cluster id."""

    name: ClassVar[str]
    theory: ClassVar[Theory]

    clusters: int | None = Field(default=None, ge=1)
    """How many to find. If unset, the eigenvalues decide."""

    max_clusters: int = Field(default=50, ge=2)
    """The largest count to consider if `clusters` is unset. More components than this are kept."""

    seed: int = Field(default=0, ge=0)
    """With the nodes' keys or the points' values, it fixes every random choice."""

    _fitted: tuple[Keys, Integers, Clustering] | None = PrivateAttr(default=None)

    @abstractmethod
    def prepare(self, points: Points, context: Context) -> DistinctRows:
        """Return the distinct points as the kernel sees them."""

    @abstractmethod
    def cluster_rows(
        self, rows: DistinctRows, clusters: int | None, context: Context
    ) -> Clustering:
        """Give each distinct point an id."""

    @abstractmethod
    def cluster_components(
        self, graph: Graph, member: Integers, n_parts: int, context: Context
    ) -> Clustering:
        """Give ids in the `n_parts` largest components, and -1 to all other nodes."""

    def cluster(self, data: Graph | Points, context: Context) -> Clustering:
        """Give every node an id, also one that has no edge."""
        with single_threaded_blas():
            if isinstance(data, Points):
                found = self._cluster_points(data, context)
            else:
                found = self._cluster_graph(data, context)
        self._note_support(found, context)
        return found

    def fit(self, data: Any, y: None = None, *, points: bool | None = None) -> Self:
        """Cluster points (a dense array or pandas table) or a graph (a scipy sparse array, a
        networkx graph, or a table with `source` and `target`). `points` overrides that reading.
        """
        context = Context()
        read = as_points_or_graph(data, points, context)
        found = self.cluster(read, context)
        log_notes(context)
        order = np.argsort(read.origins)
        self._fitted = read.keys[order], found.ids[order], found
        return self

    def fit_predict(self, data: Any, y: None = None, *, points: bool | None = None) -> Integers:
        """Fit, and return `labels_`."""
        return self.fit(data, points=points).labels_

    def to_pandas(self) -> pd.DataFrame:
        """Return `labels_`, indexed by `nodes_`."""
        return as_frame(self.nodes_, self.labels_)

    @property
    def nodes_(self) -> Keys:
        """Each label's key: in the input's own order, and sorted for a table of edges."""
        return self._result()[0]

    @property
    def labels_(self) -> Integers:
        """An id for each of `nodes_`. From `n_clusters_` up, each is a tiny component."""
        return self._result()[1]

    @property
    def n_clusters_(self) -> int:
        return self._result()[2].count

    @property
    def eigenvalues_(self) -> Floats:
        return self._result()[2].eigenvalues

    @property
    def gap_(self) -> Gap | None:
        return self._result()[2].gap

    @property
    def width_(self) -> float | None:
        return self._result()[2].width

    @property
    def loss_(self) -> float:
        return self._result()[2].loss

    @property
    def stopped_(self) -> str:
        return self._result()[2].stopped

    def _result(self) -> tuple[Keys, Integers, Clustering]:
        return self._once_fitted(self._fitted)

    def _cluster_points(self, points: Points, context: Context) -> Clustering:
        rows = self.prepare(points, context)
        check_count(self.clusters, len(rows), "different points")
        are_categories = len(rows) <= _MOST_CATEGORIES and rows.copies.min() > 1
        clusters = self.clusters or (len(rows) if are_categories else None)
        return to_all_copies(self.cluster_rows(rows, clusters, context), rows)

    def _cluster_graph(self, graph: Graph, context: Context) -> Clustering:
        check_count(self.clusters, graph.n_nodes, "nodes")
        if graph.directed:
            context.note(f"{self.name} needs a symmetric similarity, so it ignores direction.")
            graph = graph.undirected()
        member = find_components(graph)
        sizeable = count_sizeable(np.bincount(member))
        n_parts = count_parts(member, sizeable, self.clusters, context)
        found = self.cluster_components(graph, member, n_parts, context)

        ids, kept = found.ids, max(sizeable, n_parts)
        ids[(member >= n_parts) & (member < kept)] = n_parts - 1
        tiny = member >= kept
        ids[~tiny] = number_by_size(ids[~tiny])
        count = int(ids.max()) + 1
        ids[tiny] = count + member[tiny] - kept
        if tiny.any():
            context.note(
                f"Tiny components use up no clusters: each has an id of its own, from {count} up. "
                f"There are {member.max() + 1 - kept:,}, with {tiny.sum():,} nodes."
            )
        return replace(found, ids=ids, count=count, gap=tie_if(sizeable > n_parts, found.gap))

    def _note_support(self, found: Clustering, context: Context) -> None:
        if self.clusters is None and found.count == 1:
            context.note("No eigengap suggests more than one cluster. Set clusters to cut anyway.")
        elif found.count > 1 and found.gap and found.gap.clarity is Clarity.NONE:
            context.note(
                f"The eigengap does not support {found.count} clusters: there is {found.gap}. "
                "Other cuts, or another count, may be as good."
            )
        if self.clusters and found.count < self.clusters:
            context.note(f"The kernel tells only {found.count} groups apart, not {self.clusters}.")


def check_count(clusters: int | None, available: int, noun: str) -> None:
    if not available:
        raise DataError(f"There are no {noun}, so there is nothing to cluster.")
    if clusters and clusters > available:
        raise DataError(
            f"{clusters:,} clusters need as many {noun}, and there are {available:,}. "
            "Lower clusters."
        )


def count_parts(member: Integers, sizeable: int, clusters: int | None, context: Context) -> int:
    """Return how many of the largest components get clusters of their own."""
    if clusters is None:
        return sizeable
    if sizeable > clusters:
        context.note(
            f"There are {sizeable:,} sizeable components for {clusters:,} clusters, so some share "
            "one. Raise clusters, or leave it unset."
        )
        return clusters
    return max(sizeable, int(np.searchsorted(np.cumsum(np.bincount(member)), clusters)) + 1)


def tie_if(is_tied: bool, gap: Gap | None) -> Gap | None:
    """With more components than clusters, the next eigenvalue is a copy of the first."""
    return Gap(gap.before, gap.before, Clarity.NONE) if is_tied and gap else gap


def to_all_copies(found: Clustering, rows: DistinctRows) -> Clustering:
    ids = number_by_size(found.ids, rows.copies)
    return replace(found, ids=ids[rows.positions], count=int(ids.max()) + 1)
