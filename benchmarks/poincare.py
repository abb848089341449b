"""Poincaré embeddings beside gensim, and alone on larger graphs: `python -m benchmarks.poincare`.

`--large` adds gensim at 300 epochs and a hierarchy of a million nodes, which take minutes.
"""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np
from scipy.sparse import csr_array

from benchmarks.datasets import read_edges
from benchmarks.harness import header, in_child, peak_gigabytes, row, timed
from graphembed_service.analysis.reconstruction import reconstruction
from graphembed_service.core.arrays import Floats
from graphembed_service.core.context import Context
from graphembed_service.core.edges import EdgeList
from graphembed_service.core.graph import Graph
from graphembed_service.methods.poincare import Poincare
from graphembed_service.numerics.closure import transitive_closure

SCALES = [
    ("wordnet-nouns", True, 10),
    ("wordnet-nouns", False, 10),
    ("forest-300", True, 5),
    ("forest-300", True, 10),
    ("forest-300", False, 10),
]
LIMIT_SECONDS = 1800
MOST_RANKED_IN_FULL, SAMPLE = 100_000, 2000


def load(name: str, directed: bool = True) -> Graph:
    """Read a public graph, or generate `forest-N` (trees of 2 to 100 nodes) or `tree-N` (nodes)."""
    kind, _, count = name.partition("-")
    if kind not in ("forest", "tree"):
        return Graph.from_edges(read_edges(name), directed=directed)
    rng = np.random.default_rng(0)
    sizes = rng.integers(2, 101, int(count)) if kind == "forest" else np.array([int(count)])
    nodes, roots = np.arange(sizes.sum()), np.repeat(np.cumsum(sizes) - sizes, sizes)
    children = nodes[nodes != roots]
    # Each node's parent is any earlier node of its tree.
    edges = EdgeList(nodes, children, rng.integers(roots[children], children))
    return Graph.from_edges(edges, directed=directed)


def graphembed(graph: Graph, dimensions: int, **parameters: int) -> Floats:
    return Poincare(dimensions=dimensions, **parameters).embed(graph, Context()).vectors


def gensim(related: csr_array, dimensions: int, epochs: int) -> tuple[float, Floats]:
    """Return its seconds and its vectors."""
    script = Path(__file__).with_name("gensim_poincare.py")
    done = subprocess.run(
        ["uv", "run", "--script", script, str(dimensions), str(epochs)],
        input=json.dumps(np.column_stack(related.nonzero()).astype(str).tolist()).encode(),
        stdout=subprocess.PIPE,
        check=True,
    )
    seconds, vectors = json.loads(done.stdout)
    return seconds, np.array(vectors)


def score(graph: Graph, vectors: Floats) -> tuple[str, str]:
    sample = SAMPLE if graph.n_nodes > MOST_RANKED_IN_FULL else None
    found = reconstruction(graph, vectors, sample=sample)
    return f"{found.mean_average_precision:.3f}", f"{found.mean_rank:.2f}"


def compare(name: str, dimensions: int, peer_epochs: list[int]) -> None:
    graph = load(name)
    closure, _ = transitive_closure(graph.adjacency, graph.n_nodes**2)
    results = {
        f"gensim, {epochs} epochs": gensim(closure, dimensions, epochs) for epochs in peer_epochs
    }
    fastest_peer = min(seconds for seconds, _ in results.values())
    results["graphembed"] = timed(partial(graphembed, graph, dimensions))
    results["graphembed, 20 epochs"] = timed(partial(graphembed, graph, dimensions, epochs=20))
    for tool, (seconds, vectors) in results.items():
        row(
            name, dimensions, tool, *score(graph, vectors), seconds, f"{fastest_peer / seconds:.1f}"
        )


def measure_alone(name: str, directed: bool, dimensions: int) -> tuple[object, ...]:
    graph = load(name, directed)
    graphembed(load("forest-3", directed), dimensions)
    started = perf_counter()
    vectors = graphembed(graph, dimensions)
    seconds, gigabytes = perf_counter() - started, peak_gigabytes()
    return f"{graph.n_nodes:,}", *score(graph, vectors), seconds, gigabytes


def main() -> None:
    large = "--large" in sys.argv
    header("Graph", "Ranking", "Dimensions", "Nodes", "MAP", "Mean rank", "Seconds", "Peak GB")
    for name, directed, dimensions in SCALES + [("tree-1000000", True, 16)] * large:
        result = in_child(measure_alone, name, directed, dimensions, limit=LIMIT_SECONDS)
        ranking = "ancestors" if directed else "neighbours, undirected"
        row(name, ranking, dimensions, *(result or ("", "", "", f"over {LIMIT_SECONDS}", "")))

    graphembed(load("forest-3"), 5)
    header("Graph", "Dimensions", "Tool", "MAP", "Mean rank", "Seconds", "Speed against gensim")
    compare("wordnet-mammals", 5, [50] + [300] * large)


if __name__ == "__main__":
    main()
