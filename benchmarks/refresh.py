"""How stable refreshes are, and how good placed nodes. `--neo4j` measures their cost instead."""

import sys
import time
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from scipy.sparse import triu

from benchmarks.datasets import largest_component, read_labels, simple_graph
from benchmarks.harness import header, row
from benchmarks.server import job_on, load, server
from graphembed_service import Database, NetMF, run_job
from graphembed_service.analysis.classification import micro_f1
from graphembed_service.core.arrays import Floats
from graphembed_service.core.context import Context
from graphembed_service.core.edges import EdgeList
from graphembed_service.core.graph import Graph
from graphembed_service.jobs.compute import compute
from graphembed_service.jobs.inputs import Inputs
from graphembed_service.jobs.published import Published
from graphembed_service.jobs.result import Result
from graphembed_service.store.credentials import read_credentials
from graphembed_service.store.nodes import NodeTable
from tests.replica import Replica, until

GRAPHS = [name for name in sys.argv[1:] if name != "--neo4j"] or [
    "facebook-pages",
    "blogcatalog",
    "dblp",
    "communities-100000",
]


def changed(graph: Graph, share: float, seed: int) -> Graph:
    """Remove half that share of the edges, and add as many between nodes drawn by degree."""
    random = np.random.default_rng(seed)
    ends = np.array(triu(graph.adjacency).tocoo().coords)
    count = round(share * ends.shape[1] / 2)
    kept = np.delete(ends, random.choice(ends.shape[1], count, replace=False), axis=1)
    added = random.choice(ends.ravel(), (2, count))
    return Graph.from_edges(EdgeList(graph.keys, *np.hstack([kept, added])))


def refresh(
    graph: Graph, last: tuple[Result, Floats] | None, **settings: float
) -> tuple[Result, Floats]:
    """Compute as a job does, and return also a row for each node: NaN if it has no vector."""
    nodes = NodeTable(graph.keys, np.full(graph.n_nodes, "N", object), graph.keys)
    inputs = Inputs(replace(graph, origins=np.arange(graph.n_nodes)), nodes, 0, 0, [])
    published = Published()
    if last:
        pieces = np.full(graph.n_nodes, -1)
        pieces[last[0].among(inputs.names)[1]] = last[0].pieces
        published = Published(last[1], pieces, last[0].summary.frame)
    result = compute(job_on("N", **settings), inputs, published, Context())
    vectors = np.full((graph.n_nodes, 128), np.nan, np.float32)
    vectors[result.among(inputs.names)[1]] = result.vectors
    return result, vectors


def stability(name: str) -> list[object]:
    graph = largest_component(simple_graph(name))
    labels = read_labels(name, graph.keys)
    first = refresh(graph, None)
    after = changed(graph, 0.01, 0)
    # With no tolerance, since a vector that is not written would count as perfectly stable.
    old, new = first[1], refresh(after, first, write_tolerance=0)[1]
    both = ~np.isnan(new[:, 0])
    cosine = np.median(np.vecdot(old[both], new[both]))
    loss = micro_f1(old[both], labels[both]) - micro_f1(old[both], labels[both], tested=new[both])

    last, later = first, graph
    for step in range(30):
        last = refresh(later := changed(later, 0.01, step), last)
    rows = ~np.isnan(last[1][:, 0])
    chained, fresh = (
        micro_f1(each[1][rows], labels[rows]) for each in (last, refresh(later, None))
    )

    def hold_out(seed: int) -> list[float]:
        is_new = np.random.default_rng(seed).random(graph.n_nodes) < 0.05
        fitted = NetMF().fit(graph.subgraph(np.flatnonzero(~is_new)).without_lone_nodes())
        vectors = fitted.transform(replace(graph, origins=np.arange(graph.n_nodes)))
        return [micro_f1(each, labels, among=is_new) for each in (vectors, old)]

    # From one sample of the nodes to the next, the gap differs by a point.
    placed, full = np.mean([hold_out(seed) for seed in range(8)], axis=0)
    return [f"{cosine:.4f}", *(f"{x:.2f}" for x in (loss, chained, fresh, placed, full))]


def apply_change(database: Database, name: str, before: Graph, after: Graph) -> None:
    difference = triu(after.adjacency - before.adjacency).tocoo()
    pairs = before.keys[np.column_stack(difference.coords)]
    ends = f"UNWIND $pairs AS e MATCH (a:`{name}` {{key: e[0]}}), (b:`{name}` {{key: e[1]}})"
    database.write(f"{ends} MATCH (a)-[r]-(b) DELETE r", pairs=pairs[difference.data < 0].tolist())
    database.write(f"{ends} CREATE (a)-[:`{name}`]->(b)", pairs=pairs[difference.data > 0].tolist())


def cost(database: Database, name: str) -> list[object]:
    load(database, name, graph := largest_component(simple_graph(name)))

    def run() -> tuple[float, float, float]:
        started, report = time.perf_counter(), run_job(job_on(name), database)
        seconds = time.perf_counter() - started
        print(name, {phase: round(s, 2) for phase, s in report.timings.items()}, file=sys.stderr)
        return seconds, seconds / report.timings["pull"], report.vectors.written / graph.n_nodes

    first, idle, refreshes = run()[0], [run() for _ in range(9)], []
    assert not any(written for _, _, written in idle)
    for seed in range(3):
        apply_change(database, name, graph, graph := changed(graph, 0.001, seed))
        refreshes.append(run())
    seconds, _, written = map(median, zip(*refreshes, strict=True))
    unchanged = list(map(median, zip(*idle, strict=True)))[:2]
    return [first, *unchanged, seconds, seconds / first, written, delay(database, name, graph)]


def delay(database: Database, name: str, graph: Graph) -> float:
    """Return the longest of ten waits from a new node's commit until the index finds it."""
    create = f"MATCH (b:`{name}`) WHERE b.key IN $keys MERGE (a:`{name}` {{key: $new}}) "
    search = (
        f"CYPHER 5 MATCH (n:`{name}` {{key: $new}}) WHERE n.v IS NOT NULL "
        "CALL db.index.vector.queryNodes($index, 100, n.v) YIELD node WHERE node = n RETURN 1"
    )
    with TemporaryDirectory() as folder:
        text = f'nodes = {{ {name} = "key" }}\nrelationships = ["{name}"]\nproperty = "v"'
        Path(folder, "jobs.toml").write_text(f"[jobs.{name}]\n{text}")
        replica, waits = Replica(read_credentials(), Path(folder, "jobs.toml"), folder), []
        try:
            replica.wait_for("database is up")
            for at in range(10):
                time.sleep(at * 0.23)
                values = {"new": f"new {at}", "index": f"graphembed_{name}_v_{name}"}
                keys = graph.keys[at :: graph.n_nodes // 3].tolist()
                database.write(f"{create} CREATE (a)-[:`{name}`]->(b)", keys=keys, **values)
                started = time.perf_counter()
                until(lambda values=values: database.read(search, **values))
                waits.append(time.perf_counter() - started)
        finally:
            replica.close()
    return max(waits)


if __name__ == "__main__":
    if "--neo4j" in sys.argv:
        with server() as database:
            cost(database, "ppi")  # Warms the server up.
            header(
                "Graph",
                "First run, s",
                "Unchanged, s",
                "Over its pull",
                "After 0.1%, s",
                "Over the first",
                "Share written",
                "New node, s",
            )
            for name in GRAPHS:
                row(name, *cost(database, name))
    else:
        header(
            "Graph",
            "Median cosine",
            "F1 lost by an old classifier",
            "F1 after 30 refreshes",
            "Of a fresh fit",
            "F1 of placed nodes",
            "In a full fit",
        )
        for name in GRAPHS:
            row(name, *stability(name))
