"""MDS beside scikit-learn and s_gd2, and alone on large graphs: `python -m benchmarks.mds`.

`--large` adds a million nodes in 128 dimensions, which takes minutes.
"""

import sys
from functools import partial
from time import perf_counter

import numpy as np
import s_gd2
from scipy.sparse import triu
from scipy.sparse.csgraph import shortest_path
from sklearn import manifold

from benchmarks.datasets import largest_component, simple_graph
from benchmarks.harness import header, in_child, peak_gigabytes, row, timed
from graphembed_service.analysis.stress import stress
from graphembed_service.core.arrays import Floats
from graphembed_service.core.context import Context
from graphembed_service.core.graph import Graph
from graphembed_service.methods.mds import MDS

SCALES = [
    ("grid-100000", 2),
    ("communities-100000", 2),
    ("communities-100000", 128),
    ("grid-1000000", 2),
]
LIMIT_SECONDS = 900


def graphembed(graph: Graph, dimensions: int = 2, pivots: int | None = None) -> Floats:
    return MDS(dimensions=dimensions, pivots=pivots).embed(graph, Context()).vectors


def scikit_learn(graph: Graph) -> Floats:
    """One run from a classical start, which is its quickest way to a low stress."""
    method = manifold.MDS(2, metric="precomputed", init="classical_mds", n_init=1)
    return method.fit_transform(shortest_path(graph.adjacency, unweighted=True))


def stochastic_descent(graph: Graph) -> Floats:
    """Its own loss weights each pair by 1 / d², so its stress here is a little higher."""
    ends = triu(graph.adjacency).tocoo().coords
    return s_gd2.layout(*(end.astype(np.int32) for end in ends), random_seed=0)


def compare(name: str) -> None:
    graph = largest_component(simple_graph(name))
    results = {
        "scikit-learn": timed(partial(scikit_learn, graph), once_above=0),
        "s_gd2": timed(partial(stochastic_descent, graph), once_above=0),
    }
    fastest_peer = min(seconds for seconds, _ in results.values())
    results["graphembed"] = timed(partial(graphembed, graph))
    results["graphembed, 512 pivots"] = timed(partial(graphembed, graph, pivots=512))
    for tool, (seconds, vectors) in results.items():
        score = f"{stress(vectors, graph.adjacency):.6f}"
        row(name, f"{graph.n_nodes:,}", tool, score, seconds, fastest_peer / seconds)


def measure_alone(name: str, dimensions: int) -> tuple[float, float, float, str]:
    graph = largest_component(simple_graph(name))
    warm_up()
    started = perf_counter()
    embedding = MDS(dimensions=dimensions).embed(graph, Context())
    seconds, gigabytes = perf_counter() - started, peak_gigabytes()
    score = stress(embedding.vectors, graph.adjacency, sources=128)
    return score, seconds, gigabytes, embedding.stopped


def warm_up() -> None:
    for dimensions in (2, 3):
        graphembed(simple_graph("grid-400"), dimensions, pivots=50)


def main() -> None:
    header("Graph", "Dimensions", "Stress, sampled", "Seconds", "Peak GB", "Stopped")
    for name, dimensions in SCALES + [("communities-1000000", 128)] * ("--large" in sys.argv):
        result = in_child(measure_alone, name, dimensions, limit=LIMIT_SECONDS)
        row(name, dimensions, *(result or ("", f"over {LIMIT_SECONDS}", "", "")))

    warm_up()
    header("Graph", "Nodes", "Tool", "Stress", "Seconds", "Speed against the faster peer")
    for name in ("minnesota", "us-power-grid"):
        compare(name)


if __name__ == "__main__":
    main()
