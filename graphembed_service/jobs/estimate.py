"""Estimates a run's memory and time from the size of its graph.

The figures are fitted to `benchmarks/sizing.py` on two cores.
"""

from dataclasses import dataclass

from graphembed_service.jobs.job import Job

_START_BYTES, _BYTES_PER_EDGE, _BYTES_PER_NODE = 300e6, 110, 900


@dataclass(frozen=True)
class _Cost:
    """Of a fit at 128 dimensions."""

    bytes_per_node: float
    microseconds_per_node: float
    microseconds_per_edge: float


_COSTS = {
    "netmf": _Cost(3900, 50, 3),
    "laplacian-eigenmaps": _Cost(3900, 30, 10),
    "fastrp": _Cost(1800, 3, 0.2),
    "grarep": _Cost(3900, 50, 2),
    "mds": _Cost(4000, 250, 10),
    "factorization": _Cost(4000, 40, 2),
    "poincare": _Cost(8000, 1500, 50),
    "kernel-pca": _Cost(3900, 50, 10),
}
_CLUSTERING = _Cost(1500, 15, 3)


@dataclass(frozen=True)
class Estimate:
    gigabytes: float
    refresh_gigabytes: float
    fit_seconds: float
    write_seconds: float
    """With the server's build of the index."""


def estimate(job: Job, nodes: int, edges: int) -> Estimate:
    cost = _COSTS.get(job.method.name, _CLUSTERING)
    length = getattr(job.method, "dimensions", 0) / 128
    scale = 0.25 + 0.75 * length if length else 1
    per_node = _BYTES_PER_NODE + scale * cost.bytes_per_node
    fit = scale * (nodes * cost.microseconds_per_node + edges * cost.microseconds_per_edge) / 1e6
    # An index takes longer for each vector as it grows.
    write = nodes * (20 + 30 * length + 90 * length**0.5 * (nodes / 40_000) ** 0.25) / 1e6
    return Estimate(
        (_START_BYTES + nodes * per_node + edges * _BYTES_PER_EDGE) / 1e9, 1, fit, write
    )


def worker_bytes(job: Job, nodes: int, edges: int, workers: int) -> float:
    """Return what each worker of a partitioned run needs."""
    shared = 1e9 * estimate(job, nodes, edges).gigabytes - _START_BYTES
    return _START_BYTES + 400 * nodes + shared / workers
