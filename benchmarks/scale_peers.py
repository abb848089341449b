"""The peer of each method that has one in Python."""

import warnings
from collections.abc import Callable
from functools import partial
from time import perf_counter

import networkx as nx
from sklearn import cluster, decomposition

from benchmarks.eigenmaps import arpack_float32
from benchmarks.grarep import karateclub
from benchmarks.mds import stochastic_descent
from graphembed_service.core.graph import Graph

Peer = Callable[[Graph], object]


def _karateclub(name: str, graph: Graph, **settings: int) -> None:
    karateclub(name)(**settings).fit(nx.from_scipy_sparse_array(graph.adjacency))


def _clusters(graph: Graph) -> None:
    method = cluster.SpectralClustering(8, affinity="precomputed", eigen_solver="amg")
    method.fit(graph.adjacency)


PEERS: dict[str, tuple[str, Peer]] = {
    "netmf": ("karateclub", partial(_karateclub, "NetMF", dimensions=128, order=10)),
    "laplacian-eigenmaps": ("float32 eigsh", lambda graph: arpack_float32(graph.adjacency)()),
    "grarep": ("karateclub", partial(_karateclub, "GraRep", dimensions=32, order=4)),
    "factorization": ("TruncatedSVD", lambda g: decomposition.TruncatedSVD(128).fit(g.adjacency)),
    "mds": ("s_gd2", stochastic_descent),
    "spectral-clustering": ("scikit-learn", _clusters),
}


def time_peer(feature: str, graph: Graph) -> float | str:
    warnings.simplefilter("ignore")
    started = perf_counter()
    try:
        PEERS[feature][1](graph)
    except Exception:
        return "fails"
    return perf_counter() - started
