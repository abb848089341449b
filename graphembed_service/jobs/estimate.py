"""Estimates a run's memory and time from the size of its graph.

The figures are fitted to `benchmarks/sizing.py` and `benchmarks/million.py` on two cores.
"""

from dataclasses import dataclass

from graphembed_service.jobs.job import Job

_START_BYTES, _BYTES_PER_EDGE = 350e6, 60
# For a node's key and id, and its line in the ledger.
_BYTES_PER_NODE, _MORE_IN_A_REFRESH = 900, 600
# Alignment holds the published vectors, and three more copies at its peak.
_REFRESH_BYTES_PER_NUMBER = 16
# A worker holds every node's id during the pull, and then up to one whole panel.
_WORKER_BYTES_PER_NODE = 400


@dataclass(frozen=True)
class _Cost:
    """Of a fit at 128 dimensions."""

    bytes_per_node: float
    microseconds_per_node: float
    microseconds_per_edge: float
    fixed_bytes: float = 0


_COSTS = {
    "netmf": _Cost(3200, 45, 5),
    "laplacian-eigenmaps": _Cost(3600, 40, 6),
    "fastrp": _Cost(1200, 3.5, 0.2),
    "grarep": _Cost(3500, 25, 3),
    "mds": _Cost(2700, 250, 10),
    "factorization": _Cost(1400, 20, 3),
    "poincare": _Cost(3500, 320, 95),
    "kernel-pca": _Cost(4200, 50, 6),
    "spectral-clustering": _Cost(1500, 15, 3),
    "kernel-kmeans": _Cost(2200, 40, 3, fixed_bytes=150e6),
}


@dataclass(frozen=True)
class Estimate:
    gigabytes: float
    """At the peak of a first run."""
    refresh_gigabytes: float
    fit_seconds: float
    write_seconds: float
    """With the server's build of the index."""


def estimate(job: Job, nodes: int, edges: int) -> Estimate:
    cost, dimensions = _COSTS[job.method.name], getattr(job.method, "dimensions", 0)
    length = dimensions / 128
    scale = 0.25 + 0.75 * length if length else 1
    per_node = _BYTES_PER_NODE + scale * cost.bytes_per_node
    first = _START_BYTES + cost.fixed_bytes + nodes * per_node + edges * _BYTES_PER_EDGE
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
