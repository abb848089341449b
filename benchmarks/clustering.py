"""Clustering and kernel PCA beside scikit-learn: `python -m benchmarks.clustering`.

Name tables to print only those: million, points, generated, graphs, speed, kernel-pca.
"""

import logging
import sys
import warnings
from collections.abc import Iterator
from functools import partial
from time import perf_counter

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from sklearn import cluster, datasets, decomposition
from sklearn.metrics import adjusted_rand_score

from benchmarks.datasets import folder, read_edges, read_labels
from benchmarks.harness import header, in_child, peak_gigabytes, row, timed
from graphembed_service import KernelKMeans, KernelPCA, SpectralClustering
from graphembed_service.core.arrays import Floats, Integers
from graphembed_service.core.context import Context
from graphembed_service.core.graph import Graph

POINT_SETS = ["jain", "spiral", "aggregation", "compound", "flame", "pathbased", "r15", "d31"]
LIMIT_SECONDS = 40

Labelled = tuple[str, Floats, Integers]


def peer(data: object, clusters: int, affinity: str, solver: str | None = None) -> Integers:
    method = cluster.SpectralClustering(
        clusters, affinity=affinity, eigen_solver=solver, random_state=0, n_jobs=-1
    )
    with warnings.catch_warnings(action="ignore"):  # It warns of every disconnected graph.
        return method.fit_predict(data)


def public_sets() -> Iterator[Labelled]:
    for name in POINT_SETS:
        table = pd.read_csv(folder("points") / f"{name}.csv")
        yield name, table[["x", "y"]].to_numpy(), table["label"].to_numpy()


def generated_sets() -> Iterator[Labelled]:
    """Kinds of set that had no part in choosing the defaults."""
    rng = np.random.default_rng(7)
    ids = np.arange(900) % 3
    angles, noise = rng.uniform(0, 2 * np.pi, 900), rng.normal(size=(900, 3))
    circle = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    yield "three rings", circle[:, :2] * (1 + ids[:, None]) + 0.08 * noise[:, :2], ids
    links = np.where(ids[:, None] == 1, circle[:, [0, 2, 1]], circle) + np.outer(ids, [1.3, 0, 0])
    yield "chain links, 3-D", links + 0.06 * noise, ids
    yield (
        "waves",
        np.column_stack([angles, np.sin(2 * angles) + 1.5 * ids]) + 0.06 * noise[:, :2],
        ids,
    )
    sphere = noise / np.linalg.norm(noise, axis=1, keepdims=True)
    yield "core and shell, 3-D", np.where(ids[:, None], 5 * sphere, 0.6 * noise), np.sign(ids)
    yield "squares", rng.random((900, 2)) * (1 + ids[:, None]) + 2.2 * ids[:, None], ids
    yield "20 blobs, 5-D", *datasets.make_blobs(2000, 5, centers=20, random_state=7)
    yield "7 blobs, 100-D", *datasets.make_blobs(700, 100, centers=7, cluster_std=9, random_state=7)
    points, ids = datasets.make_blobs(800, 4, centers=5, random_state=7)
    yield "mixed units", points * [1, 0.01, 5000, 30], ids
    yield "rounded to integers", (2 * points).round(), ids


def compare_quality(sets: Iterator[Labelled]) -> None:
    header(
        *("Points", "Clusters", "ARI", "scikit-learn, RBF", "scikit-learn, neighbours"),
        *("Kernel K-means", "Count found", "Gap"),
    )
    scores, right = [], 0
    for name, points, truth in sets:
        count = len(set(truth))
        found = [
            SpectralClustering(clusters=count).fit_predict(points),
            peer(points, count, "rbf"),
            peer(points, count, "nearest_neighbors"),
            KernelKMeans(clusters=count).fit_predict(points),
        ]
        scores.append([adjusted_rand_score(truth, ids) for ids in found])
        free = SpectralClustering().fit(points)
        right += free.n_clusters_ == count
        row(name, count, *(f"{x:.3f}" for x in scores[-1]), free.n_clusters_, free.gap_.clarity)
    means = (f"{x:.3f}" for x in np.mean(scores, axis=0))
    row("Mean", "", *means, f"{right} of {len(scores)} right", "")


def compare_graphs() -> None:
    header("Graph", "Clusters", "ARI", "scikit-learn", "Kernel K-means", "Count found")
    for name in ("football", "polblogs"):
        graph = Graph.from_edges(read_edges(name))
        truth = read_labels(name, graph.keys).argmax(axis=1)
        count = len(set(truth))
        found = [
            SpectralClustering(clusters=count).cluster(graph, Context()).ids,
            peer(graph.adjacency, count, "precomputed"),
            KernelKMeans(clusters=count).cluster(graph, Context()).ids,
        ]
        scores = (f"{adjusted_rand_score(truth, ids):.3f}" for ids in found)
        row(name, count, *scores, SpectralClustering().fit(graph).n_clusters_)


def large_set(name: str, size: int) -> tuple[Floats, Integers]:
    if name == "moons":
        return datasets.make_moons(size, noise=0.06, random_state=0)
    dimensions = int(name.removeprefix("blobs-").removesuffix("d"))
    grid = [[6 * i, 6 * j] for i in range(4) for j in range(2)]
    return datasets.make_blobs(
        size, dimensions, centers=grid if dimensions == 2 else 8, random_state=0
    )


def time_peer(name: str, solver: str) -> tuple[float, float]:
    points, truth = large_set(name, 100_000)
    run = partial(peer, points, len(set(truth)), "nearest_neighbors", solver)
    seconds, ids = timed(run, once_above=5)
    return adjusted_rand_score(truth, ids), seconds


def compare_speed() -> None:
    header("100,000 points", "Tool", "ARI", "Seconds", "Times graphembed's")
    for name in ("moons", "blobs-2d", "blobs-16d"):
        points, truth = large_set(name, 100_000)
        ours, ids = timed(partial(SpectralClustering(clusters=len(set(truth))).fit_predict, points))
        row(name, "graphembed", f"{adjusted_rand_score(truth, ids):.4f}", ours, 1)
        # Past a few dimensions the default solver's factors fill memory.
        for solver in ("amg",) if name == "blobs-16d" else ("arpack", "amg"):
            result = in_child(time_peer, name, solver, limit=LIMIT_SECONDS)
            cells = (f"{result[0]:.4f}", result[1], result[1] / ours) if result else None
            row(name, f"scikit-learn, {solver}", *cells or ("", f"over {LIMIT_SECONDS}", ""))


def compare_kernel_pca() -> None:
    header(
        "Kernel PCA, 20,000 points", "Variance kept, of the most", "Seconds", "Times graphembed's"
    )
    points = large_set("blobs-16d", 20_000)[0]
    width = float(np.median(pdist(points[:1000])))
    results = {
        "graphembed": timed(partial(KernelPCA(dimensions=16, width=width).fit_transform, points))
    }
    for solver in ("arpack", "randomized"):
        method = decomposition.KernelPCA(
            16, kernel="rbf", gamma=0.5 / width**2, eigen_solver=solver, random_state=0
        )
        results[f"scikit-learn, {solver}"] = timed(partial(method.fit_transform, points), 5)
    variances = {tool: np.sum(np.square(z, dtype=float)) for tool, (_, z) in results.items()}
    for tool, (seconds, _) in results.items():
        share = variances[tool] / max(variances.values())
        row(tool, f"{share:.5f}", seconds, seconds / results["graphembed"][0])


def measure_million(name: str) -> tuple[int, str, float, float]:
    points, truth = large_set(name, 1_000_000)
    started = perf_counter()
    fitted = SpectralClustering().fit(points)
    seconds, gigabytes = perf_counter() - started, peak_gigabytes()
    return (
        fitted.n_clusters_,
        f"{adjusted_rand_score(truth, fitted.labels_):.4f}",
        seconds,
        gigabytes,
    )


def report_million() -> None:
    header("1,000,000 points", "Count found", "ARI", "Seconds", "Peak GB")
    for name in ("moons", "blobs-16d"):
        row(name, *in_child(measure_million, name, limit=600) or ("", "", "over 600", ""))


TABLES = {
    "million": report_million,  # First, because a child's peak memory starts from its parent's.
    "points": lambda: compare_quality(public_sets()),
    "generated": lambda: compare_quality(generated_sets()),
    "graphs": compare_graphs,
    "speed": compare_speed,
    "kernel-pca": compare_kernel_pca,
}

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for table in sys.argv[1:] or TABLES:
        TABLES[table]()
