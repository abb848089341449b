"""Laplacian eigenmaps in 128 dimensions, beside each peer that reaches the same objective."""

import warnings
from statistics import geometric_mean
from time import perf_counter

import numpy as np
from scipy.sparse import csr_array, csr_matrix, diags_array
from scipy.sparse.linalg import eigsh

from benchmarks.datasets import largest_component, simple_graph
from benchmarks.harness import header, in_child, row, timed
from graphembed_service import LaplacianEigenmaps
from graphembed_service.core.context import Context

DIMENSIONS, SAME_OBJECTIVE = 128, 1e-4
NETWORKS = ["blogcatalog", "facebook-pages", "dblp", "communities-100000"]
ROADS_AND_MESHES = ["minnesota", "airfoil", "us-power-grid", "grid-40000"]


def scikit_network(adjacency):
    from sknetwork.embedding import Spectral

    method = Spectral(DIMENSIONS, regularization=0, normalized=False)
    return lambda: method.fit_transform(csr_matrix(adjacency))


def scikit_learn(adjacency, solver):
    from sklearn.manifold import spectral_embedding

    options = {"n_components": DIMENSIONS, "eigen_solver": solver, "random_state": 0}
    return lambda: spectral_embedding(adjacency, **options)


def arpack_float32(adjacency):
    def solve():
        roots = diags_array(adjacency.sum(axis=1) ** -0.5)
        affinity = (roots @ adjacency @ roots).astype(np.float32)
        return roots @ eigsh(affinity, DIMENSIONS + 1, which="LA", tol=1e-4)[1][:, :-1]

    return solve


PEERS = {
    "float32 eigsh": (arpack_float32,),
    "scikit-network": (scikit_network,),
    **{f"scikit-learn {each}": (scikit_learn, each) for each in ("arpack", "lobpcg", "amg")},
}


def objective(adjacency: csr_array, vectors: np.ndarray) -> float:
    """Return the loss of the vectors' span, so that no tool's scaling matters."""
    degrees, z = adjacency.sum(axis=1), vectors.astype(np.float64)
    z -= degrees @ z / degrees.sum()
    mass = z.T * degrees @ z
    return float(np.trace(np.linalg.solve(mass, mass - z.T @ (adjacency @ z))))


def run_peer(name: str, adjacency: csr_array) -> tuple[float, float]:
    warnings.simplefilter("ignore")
    prepare, *arguments = PEERS[name]
    try:
        seconds, vectors = timed(prepare(adjacency, *arguments), once_above=1)
        return seconds, objective(adjacency, vectors)
    except np.linalg.LinAlgError, ValueError, MemoryError:
        return float("inf"), float("nan")


def race(name: str) -> float:
    graph = largest_component(simple_graph(name))
    method = LaplacianEigenmaps(dimensions=DIMENSIONS)
    ours, embedding = timed(lambda: method.embed(graph, Context()))
    loss, cells, fastest = objective(graph.adjacency, embedding.vectors), [], 100.0
    for peer in PEERS:
        # A peer that is slower than the fastest so far cannot change the ratio.
        started = perf_counter()
        result = in_child(
            run_peer, peer, graph.adjacency, limit=4 + 1.1 * fastest + 3 * min(fastest, 1)
        )
        if result is None:
            cells.append(f"over {perf_counter() - started - 3:.0f}")
        elif not result[1] <= loss * (1 + SAME_OBJECTIVE):
            cells.append(f"{result[0]:.3g}, not converged")
        else:
            assert loss <= result[1] * (1 + SAME_OBJECTIVE), (name, peer, loss, result[1])
            cells.append(result[0])
            fastest = min(fastest, result[0])
    row(name, f"{graph.n_nodes:,}", ours, *cells, fastest / ours)
    return fastest / ours


if __name__ == "__main__":
    for warm_up in ("communities-3000", "grid-3000"):
        LaplacianEigenmaps().embed(simple_graph(warm_up), Context())
    header("Graph", "Nodes", "graphembed", *PEERS, "Ratio to the fastest")
    ratios = [race(name) for name in NETWORKS + ROADS_AND_MESHES]
    print(f"\nGeometric mean on the networks: {geometric_mean(ratios[: len(NETWORKS)]):.2f}")
