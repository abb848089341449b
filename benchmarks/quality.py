"""Every method's micro-F1 and time on the labelled graphs, and the handling of components."""

from time import perf_counter

import numpy as np
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import NearestNeighbors

from benchmarks.datasets import LABELLED, largest_component, read_labels, simple_graph
from benchmarks.harness import header, row
from graphembed_service.analysis.classification import micro_f1
from graphembed_service.core.context import Context
from graphembed_service.methods.registry import METHODS

COSINE = ["netmf", "laplacian-eigenmaps", "fastrp"]


def classification() -> None:
    graphs = {name: largest_component(simple_graph(name)) for name in LABELLED}
    labels = {name: read_labels(name, graph.keys) for name, graph in graphs.items()}
    header("Method", *LABELLED, "Seconds on the last three")
    for name, method in METHODS.items():
        if name == "poincare":  # It is for hierarchies, and has a benchmark on those.
            continue
        scores, seconds = [], []
        for each, graph in graphs.items():
            started = perf_counter()
            vectors = method(dimensions=128).embed(graph, Context()).vectors
            seconds.append(f"{perf_counter() - started:.2g}")
            scores.append(micro_f1(vectors, labels[each]))
        row(name, *scores, ", ".join(seconds[-3:]))


def components() -> None:
    header("Whole graph", "Method", "Nearest is in its own component", "F1 of the largest")
    for name in ("citeseer", "dblp"):
        graph = simple_graph(name)
        _, member = connected_components(graph.adjacency, directed=False)
        sizes = np.bincount(member)[member]
        small, largest = np.flatnonzero(sizes <= 50), sizes == sizes.max()
        labels = read_labels(name, graph.keys[largest])
        for method in COSINE:
            vectors = METHODS[method]().embed(graph, Context()).vectors
            assert np.isfinite(vectors).all()
            assert vectors.any(axis=1).all()
            units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
            pairs = NearestNeighbors(n_neighbors=2).fit(units).kneighbors(units[small])[1]
            nearest = np.where(pairs[:, 0] == small, pairs[:, 1], pairs[:, 0])
            own = f"{np.mean(member[nearest] == member[small]):.2%}"
            row(name, method, own, micro_f1(vectors[largest], labels))


if __name__ == "__main__":
    classification()
    components()
