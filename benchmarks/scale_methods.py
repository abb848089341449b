"""One method from Python on one shape of graph, beside its peer."""

import logging
from time import perf_counter
from typing import Any

import pandas as pd

from benchmarks.datasets import read_edges, simple_graph
from benchmarks.harness import in_child, peak_gigabytes, with_peak
from graphembed_service.jobs.settings import make_method

FEATURES: dict[str, dict[str, Any]] = {
    "netmf": {},
    "laplacian-eigenmaps": {},
    "fastrp": {},
    "grarep": {},
    "factorization": {},
    "kernel-pca": {},
    "mds": {"dimensions": 2},
    "poincare": {"dimensions": 10},
    "spectral-clustering": {"clusters": 8},
    "kernel-kmeans": {"clusters": 8},
}


def method_row(feature: str, shape: str, sizes: list[int]) -> list[str]:
    from benchmarks.scale_peers import PEERS, time_peer  # Their memory must not count as ours.

    ours = in_child(_time_ours, feature, shape, sizes, limit=3600)
    ratios = []
    for size, (seconds, _) in zip(sizes, ours, strict=True) if feature in PEERS else ():
        limit = max(3 * seconds, 2)
        graph = simple_graph(f"{shape}-{size}")
        theirs = in_child(time_peer, feature, graph, limit=limit, start="fork")
        if not isinstance(theirs, float):
            ratios.append(theirs or f"over {limit / seconds:.0f}")
            break
        ratios.append(f"{theirs / seconds:.3g}")
    return [
        *(with_peak(*each) for each in ours),
        PEERS.get(feature, "-")[0],
        ", ".join(ratios) or "-",
    ]


def _time_ours(feature: str, shape: str, sizes: list[int]) -> list[tuple[float, float]]:
    logging.disable()
    found = []
    for size in [sizes[0], 3 * sizes[0], *sizes]:  # The first two load the compiled loops.
        edges = read_edges(f"{shape}-{size}")
        table = pd.DataFrame({"source": edges.sources, "target": edges.targets})
        started = perf_counter()
        make_method({"name": feature, **FEATURES[feature]}).fit(table)
        found.append((perf_counter() - started, peak_gigabytes()))
    return found[2:]
