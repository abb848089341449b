"""Factorization's recommendations, its edge loss, and its speed beside scipy and scikit-learn.

With arguments, it fits every similarity on generated graphs of those sizes instead.
"""

import sys
from dataclasses import replace
from time import perf_counter
from typing import get_args

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import block_array, coo_array, csr_array, triu
from scipy.sparse.linalg import svds
from sklearn.decomposition import TruncatedSVD

from benchmarks.datasets import largest_component, read_edges, simple_graph
from benchmarks.harness import header, in_child, peak_gigabytes, row, timed
from graphembed_service.analysis.recommendation import held_out_recall
from graphembed_service.core.context import Context
from graphembed_service.core.graph import Graph
from graphembed_service.methods.factorization import GraphFactorization
from graphembed_service.methods.fastrp import FastRP
from graphembed_service.methods.similarities import Similarity

SPLITS = 5
RACES = ["movielens-small", "wikipedia", "blogcatalog", "facebook-pages", "dblp", "openflights"]


def ratings() -> csr_array:
    """Return MovieLens with a row for each user and a column for each film."""
    graph = Graph.from_edges(read_edges("movielens-small"))
    is_user = np.array([key.startswith("u") for key in graph.keys])
    return graph.adjacency[is_user][:, ~is_user]


def split(matrix: csr_array, seed: int) -> tuple[csr_array, csr_array]:
    """Hold out a fifth of the entries."""
    held_out = matrix.copy()
    held_out.data *= np.random.default_rng(seed).random(matrix.nnz) < 0.2
    held_out.eliminate_zeros()
    return matrix - held_out, held_out


def recall(method, matrix: csr_array, seed: int, stray_edges: int = 0, stray_pairs: int = 0):
    known, held_out = split(matrix, seed)
    users, size = known.shape[0], sum(known.shape)
    ends = np.random.default_rng(seed).integers(size, size=(2, stray_edges))
    ends = np.hstack([ends, size + np.arange(2 * stray_pairs).reshape(2, -1)])
    strays = coo_array((np.ones(ends.shape[1]), ends), shape=(size + 2 * stray_pairs,) * 2)
    graph = block_array([[None, known], [known.T, None]], format="csr")
    graph.resize(strays.shape)
    embedding = method.embed(Graph.from_matrix(csr_array(graph + strays + strays.T)), Context())
    vectors = np.zeros((graph.shape[0], method.dimensions), np.float32)
    vectors[embedding.graph.origins] = embedding.vectors
    for part in known, held_out:
        part.resize(users, len(vectors) - users)
    return held_out_recall(vectors[:users], vectors[users:], known, held_out)


def recommendations() -> None:
    header("MovieLens, 20% held out", "Recall@20, no weights", "With ratings as weights")
    rated = ratings()
    for name, method, strays in [
        ("factorization (target 0.23)", GraphFactorization(), {}),
        ("with 50 stray edges", GraphFactorization(), {"stray_edges": 50}),
        ("with 500 stray pairs", GraphFactorization(), {"stray_pairs": 500}),
        ("degree_power = 0", GraphFactorization(degree_power=0), {}),
        ("dimensions = 32", GraphFactorization(dimensions=32), {}),
        ("dimensions = 128", GraphFactorization(dimensions=128), {}),
        ("fastrp", FastRP(), {}),
    ]:
        row(
            name,
            *(
                np.mean([recall(method, matrix, seed, **strays) for seed in range(SPLITS)])
                for matrix in (rated.sign(), rated)
            ),
        )


def dense_reference(adjacency: csr_array, dimensions: int, ridge: float) -> float:
    """Return the least edge loss that L-BFGS finds with dense matrices, from three starts."""
    weights = adjacency.toarray()

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        z = flat.reshape(-1, dimensions)
        errors = (weights > 0) * (z @ z.T - weights)
        return np.sum(errors**2) / 2 + ridge * flat @ flat, 2 * (errors @ z + ridge * z).ravel()

    starts = np.random.default_rng(0).normal(0, 0.1, (3, len(weights) * dimensions))
    return min(minimize(loss_and_gradient, x, jac=True, method="L-BFGS-B").fun for x in starts)


def edge_loss() -> None:
    header("Graph", "Dimensions", "Edge loss", "Dense L-BFGS", "Seconds", "Dense, seconds")
    for name in ["football", "email-eu-core", "openflights"]:
        graph = Graph.from_edges(read_edges(name))
        upper = triu(graph.adjacency, 1, format="csr")
        graph = replace(graph, adjacency=upper + upper.T)
        busiest = np.sort(np.argsort(-graph.neighbour_counts(), kind="stable")[:300])
        graph = largest_component(graph.subgraph(busiest))
        for dimensions in 4, 16:
            method = GraphFactorization(loss="edges", dimensions=dimensions, ridge=1)
            ours, fit = timed(lambda m=method, g=graph: m.embed(g, Context()))
            theirs, loss = timed(
                lambda g=graph, d=dimensions: dense_reference(g.adjacency, d, 1), 0
            )
            label = f"{name}, {graph.n_nodes} busiest nodes"
            row(label, dimensions, f"{fit.loss:.6g}", f"{loss:.6g}", ours, theirs)


def race(name: str, rank: int) -> None:
    """Each side finds the best two factors of one matrix, with all pairs counting the same."""
    if name == "movielens-small":
        matrix = ratings()
        graph = Graph.from_matrix(block_array([[None, matrix], [matrix.T, None]], format="csr"))
    else:
        graph = largest_component(Graph.from_edges(read_edges(name), directed=True))
        matrix = graph.adjacency
    method = GraphFactorization(dimensions=rank * (1 + graph.directed), degree_power=0)
    total = matrix.data @ matrix.data

    def error(right: np.ndarray) -> str:
        basis = np.linalg.qr(right.astype(np.float64))[0]
        return f"{np.sqrt(1 - np.sum((matrix @ basis) ** 2) / total):.6f}"

    ours, fit = timed(lambda: method.embed(graph, Context()))
    target = fit.vectors[:, rank:] if graph.directed else fit.vectors[matrix.shape[0] :]
    arpack, (_, _, right) = timed(lambda: svds(matrix, rank, random_state=0), 3)
    randomized, peer = timed(lambda: TruncatedSVD(rank, random_state=0).fit(matrix), 3)
    errors = error(target), error(right.T), error(peer.components_.T)
    row(name, rank, ours, arpack, randomized, arpack / ours, randomized / ours, *errors)


def speed() -> None:
    header(
        *("Graph", "Rank", "graphembed, s", "svds, s", "TruncatedSVD, s"),
        *("Ratio to svds", "To TruncatedSVD", "Error", "Of svds", "Of TruncatedSVD"),
    )
    for name in RACES:
        for rank in 16, 64, 128:
            race(name, rank)


def fit_once(size: int, settings: dict[str, str]) -> tuple[float, float]:
    GraphFactorization(**settings).embed(simple_graph("communities-3000"), Context())
    graph = simple_graph(f"communities-{size}")
    started = perf_counter()
    GraphFactorization(**settings).embed(graph, Context())
    return perf_counter() - started, peak_gigabytes()


def growth(sizes: list[int]) -> None:
    header("Nodes", "Setting", "Seconds", "Peak GB")
    for size in sizes:
        for settings in [
            *({"similarity": name} for name in get_args(Similarity)),
            {"loss": "edges"},
        ]:
            figures = in_child(fit_once, size, settings, limit=900) or ("over 900", "")
            row(f"{size:,}", *settings.values(), *figures)


if __name__ == "__main__":
    if sys.argv[1:]:
        growth([int(size) for size in sys.argv[1:]])
    else:
        recommendations()
        edge_loss()
        speed()
        growth([20_000])
