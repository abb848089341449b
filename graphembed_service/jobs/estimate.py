"""Estimates a run's memory and time from the size of its graph.

The figures are fitted to `benchmarks/sizing.py` and `benchmarks/million.py` on two cores.
"""

from dataclasses import dataclass

from graphembed_service.jobs.job import Job
from graphembed_service.methods.base import ComponentwiseMethod
from graphembed_service.methods.clustering_base import ClusteringMethod

_START_BYTES = 350e6
_TREE_EDGES_PER_NODE = 1.5
# Components that are solved one by one still have their vectors gathered and placed.
_GATHERING_BYTES_PER_NODE = 1000
# Eigenvectors that a clustering finds beyond its count.
_SPARE = 16
# For a node's key and id, and its line in the ledger.
_BYTES_PER_NODE, _MORE_IN_A_REFRESH = 900, 600
# Alignment holds the published vectors, and three more copies at its peak.
_REFRESH_BYTES_PER_NUMBER = 16
# A worker holds every node's id during the pull, and then up to one whole panel.
_WORKER_BYTES_PER_NODE = 400


@dataclass(frozen=True)
class _Cost:
    """Of a fit at 128 dimensions, or for up to 50 clusters."""

    bytes_per_node: float
    microseconds_per_node: float
    microseconds_per_edge: float
    bytes_per_edge: float = 60
    fixed_bytes: float = 0
    tree_factor: float = 1
    """On a tree, the solver turns to double precision."""


_COSTS = {
    "netmf": _Cost(3200, 45, 5),
    "laplacian-eigenmaps": _Cost(2800, 40, 6, fixed_bytes=25e6, tree_factor=1.35),
    "fastrp": _Cost(1000, 3.5, 0.2, bytes_per_edge=30),
    "grarep": _Cost(3000, 25, 3, bytes_per_edge=110, fixed_bytes=30e6),
    "mds": _Cost(2700, 250, 10),
    "factorization": _Cost(850, 20, 6, bytes_per_edge=150),
    "poincare": _Cost(3500, 320, 95),
    "kernel-pca": _Cost(2500, 50, 6, tree_factor=2),
    "spectral-clustering": _Cost(1700, 15, 3),
    "kernel-kmeans": _Cost(1500, 40, 3, fixed_bytes=180e6, tree_factor=1.5),
}


@dataclass(frozen=True)
class Estimate:
    gigabytes: float
    """At the peak of a first run."""
    refresh_gigabytes: float
    fit_seconds: float
    write_seconds: float
    """With the server's build of the index."""


def estimate(job: Job, nodes: int, edges: int, largest: int | None = None) -> Estimate:
    """`largest` counts the nodes of the largest component, if that is known."""
    cost, dimensions = _COSTS[job.method.name], getattr(job.method, "dimensions", 0)
    length = dimensions / 128
    scale = 0.25 + 0.75 * _width(job)
    solver = cost.bytes_per_node * (cost.tree_factor if edges < _TREE_EDGES_PER_NODE * nodes else 1)
    if largest and isinstance(job.method, ComponentwiseMethod):
        solver = max(solver * largest / nodes, _GATHERING_BYTES_PER_NODE)
    per_node = _BYTES_PER_NODE + scale * solver
    first = _START_BYTES + cost.fixed_bytes + nodes * per_node + edges * cost.bytes_per_edge
    refresh = first + nodes * (_MORE_IN_A_REFRESH + _REFRESH_BYTES_PER_NUMBER * dimensions)
    fit = scale * (nodes * cost.microseconds_per_node + edges * cost.microseconds_per_edge)
    # An index takes longer for each vector as it grows.
    write = nodes * (20 + 20 * length + 90 * length**0.5 * (nodes / 40_000) ** 0.2)
    return Estimate(first / 1e9, refresh / 1e9, fit / 1e6, write / 1e6)


def worker_bytes(job: Job, nodes: int, edges: int, workers: int) -> float:
    """Return what each worker of a partitioned run needs."""
    leaders = _START_BYTES + nodes * (_BYTES_PER_NODE + _MORE_IN_A_REFRESH)
    shared = 1e9 * estimate(job, nodes, edges).refresh_gigabytes - leaders
    return _START_BYTES + _WORKER_BYTES_PER_NODE * nodes + shared / workers


def _width(job: Job) -> float:
    """Return how wide the fit's blocks are, beside those that `_Cost` is for."""
    if isinstance(job.method, ClusteringMethod):
        return ((job.method.clusters or job.method.max_clusters) + _SPARE) / (50 + _SPARE)
    return job.method.dimensions / 128
