"""GraRep's quality, its speed beside karateclub's, and how its time grows.

Install the peer with `uv pip install --no-deps karateclub==1.3.3`: its pins are years old, and
its GraRep needs only numpy, scipy, networkx and scikit-learn.
"""

import importlib
import importlib.util
import resource
import signal
import sys
from itertools import accumulate
from time import perf_counter

import networkx as nx
import numpy as np

from benchmarks.datasets import largest_component, read_labels, simple_graph
from benchmarks.harness import header, in_child, peak_gigabytes, row, timed
from graphembed_service.analysis.classification import micro_f1
from graphembed_service.core.context import Context
from graphembed_service.core.graph import Graph
from graphembed_service.methods.grarep import GraRep

TARGETS = {"cora": 74.0, "ppi": 18.7, "blogcatalog": 35.5, "facebook-pages": 81.3}
RACES = ["blogcatalog", "facebook-pages", "communities-10000", "dblp", "grid-10000"]
SIZES = [10_000, 40_000, 160_000]
# The peer is stopped once it has taken this many times as long, or holds this much.
PATIENCE, PEER_BYTES = 40, 12 * 10**9


def load(name: str) -> Graph:
    return largest_component(simple_graph(name))


def embed(graph: Graph, **settings: int) -> np.ndarray:
    return GraRep(**settings).embed(graph, Context()).vectors


def quality() -> None:
    header("Graph", "Steps x dimensions", "Micro-F1", "Target")
    for name, target in TARGETS.items():
        graph = load(name)
        labels = read_labels(name, graph.keys)
        row(name, "4 x 32", micro_f1(embed(graph), labels), target)
        if name == "blogcatalog":
            row(name, "6 x 128", micro_f1(embed(graph, order=6, dimensions=768), labels), 37.2)


def karateclub(model: str) -> type:
    """Its __init__ imports every model, and with them packages that this one does not use."""
    package = ["karateclub", "node_embedding", "neighbourhood"]
    for name in accumulate(package, "{}.{}".format):
        sys.modules[name] = importlib.util.module_from_spec(importlib.util.find_spec(name))
    return getattr(importlib.import_module(f"{name}.{model.lower()}"), model)


def run_peer(graph: Graph, limit: float) -> tuple[float, str]:
    """Return karateclub's seconds, and what cut it short if anything did."""
    peer = karateclub("GraRep")
    network = nx.from_scipy_sparse_array(graph.adjacency)
    resource.setrlimit(resource.RLIMIT_AS, (PEER_BYTES, PEER_BYTES))
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    started = perf_counter()
    try:
        signal.setitimer(signal.ITIMER_REAL, limit)
        peer(dimensions=32, order=4).fit(network)
        signal.setitimer(signal.ITIMER_REAL, 0)
    except MemoryError:
        return perf_counter() - started, "out of memory"
    except KeyboardInterrupt:
        return perf_counter() - started, "stopped"
    return perf_counter() - started, ""


def speed() -> None:
    header("Graph", "Nodes", "graphembed, s", "karateclub, s", "Ratio")
    for name in RACES:
        graph = load(name)
        ours, _ = timed(lambda graph=graph: embed(graph))
        limit = max(PATIENCE * ours, 5)
        # The alarm cannot interrupt one long product, so the child has a limit too.
        theirs, cut = in_child(run_peer, graph, limit, limit=limit + 6) or (limit, "stopped")
        over, why = ("over ", f" ({cut})") if cut else ("", "")
        ratio = f"{over}{theirs / ours:.3g}"
        row(name, f"{graph.n_nodes:,}", ours, f"{over}{theirs:.3g}{why}", ratio)


def growth(sizes: list[int]) -> None:
    header("Nodes", "Edges", "Seconds", "Microseconds a node", "Peak GB so far")
    for size in sizes:
        graph = load(f"communities-{size}")
        seconds, _ = timed(lambda graph=graph: embed(graph), once_above=3)
        row(f"{size:,}", f"{graph.n_edges:,}", seconds, 1e6 * seconds / size, peak_gigabytes())


if __name__ == "__main__":
    embed(load("communities-2000"))  # Loads the compiled loops.
    if sys.argv[1:]:
        growth([int(size) for size in sys.argv[1:]])
    else:
        quality()
        speed()
        growth(SIZES)
